/* Finding entries. The layout is in DWARF 5, section 6.4.1, and for .eh_frame in the LSB's
 * "Exception Frames". */
#include "object/cfi.h"

#include "object/sections.h"

enum pointer_encoding {
	PE_ABSPTR = 0x00,
	PE_ULEB = 0x01,
	PE_UDATA2 = 0x02,
	PE_UDATA4 = 0x03,
	PE_UDATA8 = 0x04,
	PE_SLEB = 0x09,
	PE_SDATA2 = 0x0a,
	PE_SDATA4 = 0x0b,
	PE_SDATA8 = 0x0c,
	PE_FORM_MASK = 0x0f,
	PE_PCREL = 0x10,
	PE_DATAREL = 0x30,
	PE_BASE_MASK = 0x70,
};

struct entry {
	struct tk_reader body; /* from after the id to the entry's end */
	bool is_cie;
	uint64_t cie_offset;
};

static uint64_t read_form(struct tk_reader *r, uint8_t encoding, uint8_t word_size)
{
	switch (encoding & PE_FORM_MASK) {
	case PE_ABSPTR:
		return tk_read_uint(r, word_size);
	case PE_ULEB:
		return tk_read_uleb(r);
	case PE_SLEB:
		return (uint64_t)tk_read_sleb(r);
	case PE_UDATA2:
		return tk_read_u16(r);
	case PE_UDATA4:
		return tk_read_u32(r);
	case PE_SDATA2:
		return (uint64_t)tk_read_int(r, 2);
	case PE_SDATA4:
		return (uint64_t)tk_read_int(r, 4);
	case PE_UDATA8:
	case PE_SDATA8:
		return tk_read_u64(r);
	default:
		tk_reader_spoil(r);
		return 0;
	}
}

uint64_t tk_cfi_read_pointer(const struct tk_cfi *cfi, struct tk_reader *r, uint8_t encoding)
{
	uint64_t base = (encoding & PE_BASE_MASK) == PE_PCREL ? cfi->elf_addr + r->pos : 0;

	return base + read_form(r, encoding, cfi->word_size);
}

/* False at the terminator, and for an entry that overruns the section. */
static bool read_entry(const struct tk_cfi *cfi, uint64_t offset, struct entry *entry)
{
	struct tk_reader section = tk_buffer_reader(&cfi->bytes);
	struct tk_reader r = tk_reader_at(&section, offset);
	uint64_t length = tk_read_u32(&r);
	size_t id_size = 4;

	if (length == UINT32_MAX) {
		length = tk_read_u64(&r);
		id_size = cfi->is_debug_frame ? 8 : 4;
	}
	if (!length || length > tk_reader_left(&r))
		return false;
	r.len = r.pos + length;
	uint64_t id_offset = r.pos;
	int64_t id = tk_read_int(&r, id_size);
	entry->is_cie = id == (cfi->is_debug_frame ? -1 : 0);
	entry->cie_offset = cfi->is_debug_frame ? (uint64_t)id : id_offset - (uint64_t)id;
	entry->body = r;
	return !r.bad;
}

static void read_augmentation(const struct tk_cfi *cfi, const char *letters, struct tk_reader data,
                              struct tk_fde *fde)
{
	for (; *letters && tk_reader_left(&data) + (*letters == 'S'); letters++) {
		if (*letters == 'R')
			fde->pointer_encoding = tk_read_u8(&data);
		else if (*letters == 'P')
			read_form(&data, tk_read_u8(&data), cfi->word_size);
		else if (*letters == 'L')
			tk_reader_skip(&data, 1);
		else if (*letters == 'S')
			fde->signal_frame = true;
	}
}

static bool read_cie(const struct tk_cfi *cfi, uint64_t offset, struct tk_fde *fde, bool *augmented)
{
	struct entry cie;

	if (!read_entry(cfi, offset, &cie) || !cie.is_cie)
		return false;
	struct tk_reader *r = &cie.body;
	uint8_t version = tk_read_u8(r);
	const char *letters = tk_read_string(r);
	if (version >= 4)
		tk_reader_skip(r, 2); /* the sizes of an address and of a segment */
	fde->code_align = tk_read_uleb(r);
	fde->data_align = tk_read_sleb(r);
	fde->ra_reg = version == 1 ? tk_read_u8(r) : tk_read_uleb(r);
	*augmented = letters[0] == 'z';
	if (*augmented)
		read_augmentation(cfi, letters + 1, tk_read_slice(r, tk_read_uleb(r)), fde);
	else if (strcmp(letters, "S") == 0)
		fde->signal_frame = true;
	else if (*letters)
		return false;
	fde->initial_program = *r;
	return !r->bad;
}

static bool read_fde(const struct tk_cfi *cfi, struct entry entry, struct tk_fde *fde)
{
	struct tk_reader *r = &entry.body;
	bool augmented;

	*fde = (struct tk_fde){ .pointer_encoding = PE_ABSPTR };
	if (entry.is_cie || !read_cie(cfi, entry.cie_offset, fde, &augmented))
		return false;
	fde->start_elf_addr = tk_cfi_read_pointer(cfi, r, fde->pointer_encoding);
	fde->end_elf_addr = fde->start_elf_addr + read_form(r, fde->pointer_encoding, cfi->word_size);
	if (augmented)
		tk_reader_skip(r, tk_read_uleb(r));
	fde->program = *r;
	return !r->bad;
}

bool tk_cfi_find(const struct tk_cfi *cfi, uint64_t elf_addr, struct tk_fde *fde)
{
	size_t rank = tk_vec_rank(&cfi->index, elf_addr);
	struct entry entry;

	/* An empty function shares its start with the next one, and may be listed after it. */
	for (int tries = 0; rank && tries < 4; rank--, tries++) {
		if (!read_entry(cfi, cfi->index.at[rank - 1].offset, &entry) || !read_fde(cfi, entry, fde))
			return false;
		if (fde->end_elf_addr != fde->start_elf_addr)
			return elf_addr >= fde->start_elf_addr && elf_addr < fde->end_elf_addr;
	}
	return false;
}

static bool scan(struct tk_cfi *cfi, struct tk_error *err)
{
	struct tk_reader section = tk_buffer_reader(&cfi->bytes);
	uint64_t offset = 0;
	struct entry entry;
	struct tk_fde fde;

	for (; read_entry(cfi, offset, &entry); offset = entry.body.len) {
		/* Linkers leave the entries of discarded functions at address 0. */
		if (read_fde(cfi, entry, &fde) && fde.start_elf_addr &&
		    !tk_vec_push(&cfi->index, (struct tk_cfi_entry){ fde.start_elf_addr, offset }))
			return tk_fail_memory(err);
	}
	if (!tk_vec_sort_by_key(&cfi->index))
		return tk_fail_memory(err);
	if (tk_peek_u32(&section, offset))
		return tk_fail(err, 0, "it is damaged: an unwind entry overruns its table");
	return true;
}

/* Takes the linker's sorted table as the index, if it is in the one form that linkers write. */
static bool index_from_header(struct tk_cfi *cfi, struct tk_reader table, uint64_t header_elf_addr,
                              uint8_t count_encoding, uint8_t table_encoding)
{
	uint64_t count = read_form(&table, count_encoding, cfi->word_size);

	if (table.bad || table_encoding != (PE_DATAREL | PE_SDATA4) || !count ||
	    count > tk_reader_left(&table) / 8 || !tk_vec_reserve(&cfi->index, count))
		return false;
	for (uint64_t i = 0; i < count; i++) {
		struct tk_cfi_entry *entry = &cfi->index.at[i];

		entry->start_elf_addr = header_elf_addr + (uint64_t)tk_read_int(&table, 4);
		entry->offset = header_elf_addr + (uint64_t)tk_read_int(&table, 4) - cfi->elf_addr;
		if (entry->offset >= cfi->bytes.len)
			return false;
	}
	cfi->index.len = count;
	return true;
}

bool tk_cfi_load_eh_frame(struct tk_cfi *cfi, const struct tk_elf *elf, struct tk_error *err)
{
	const struct tk_section *section = tk_elf_section(elf, ".eh_frame");
	const struct tk_segment *segment = tk_elf_segment_of_type(elf, PT_GNU_EH_FRAME);
	tk_auto(tk_cfi_clear) struct tk_cfi header = { .word_size = elf->word_size };

	cfi->word_size = elf->word_size;
	if (segment && tk_elf_read(elf, segment->file_off, segment->file_size, &header.bytes, NULL))
		header.elf_addr = segment->elf_addr;
	struct tk_reader r = tk_buffer_reader(&header.bytes);
	bool known_version = tk_read_u8(&r) == 1;
	uint8_t pointer_encoding = tk_read_u8(&r);
	uint8_t count_encoding = tk_read_u8(&r);
	uint8_t table_encoding = tk_read_u8(&r);
	cfi->elf_addr = tk_cfi_read_pointer(&header, &r, pointer_encoding);
	bool has_header = known_version && !r.bad;

	if (section)
		cfi->elf_addr = section->elf_addr;
	else if (!has_header)
		return true;
	/* In the files that `perf inject` makes, no segment has it. */
	if (section ? !tk_elf_read(elf, section->file_off, section->size, &cfi->bytes, err)
	            : !tk_elf_read_loaded(elf, cfi->elf_addr, UINT64_MAX, &cfi->bytes, err))
		return false;
	if (has_header && index_from_header(cfi, r, header.elf_addr, count_encoding, table_encoding)) {
		struct entry first;

		return read_entry(cfi, cfi->index.at[0].offset, &first) ||
		       tk_fail(err, 0, "it is damaged: its unwind table does not match its index");
	}
	return scan(cfi, err) && (!segment || has_header ||
	                          tk_fail(err, 0, "it is damaged: its unwind index is malformed"));
}

bool tk_cfi_load_debug_frame(struct tk_cfi *cfi, const struct tk_elf *elf, struct tk_error *err)
{
	const struct tk_section *section = tk_elf_section(elf, ".debug_frame");

	cfi->word_size = elf->word_size;
	cfi->is_debug_frame = true;
	return !section || (tk_elf_read_section(elf, section, &cfi->bytes, err) && scan(cfi, err));
}

void tk_cfi_clear(struct tk_cfi *cfi)
{
	tk_buffer_clear(&cfi->bytes);
	tk_vec_clear(&cfi->index);
	*cfi = (struct tk_cfi){ 0 };
}

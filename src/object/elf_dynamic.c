/* Sections for a file that has no table of them, from what the dynamic loader uses (gABI, "Dynamic
 * Section"). */
#include "object/elf.h"

#define LARGEST_DYNAMIC (64 * TK_KIB)
#define MOST_HASH_BYTES (16 * TK_MIB)

static uint64_t value_of(const struct tk_elf *elf, struct tk_reader dynamic, uint64_t wanted)
{
	for (uint64_t tag; (tag = tk_read_uint(&dynamic, elf->word_size));) {
		uint64_t value = tk_read_uint(&dynamic, elf->word_size);

		if (tag == wanted)
			return value;
	}
	return 0;
}

/* The last chain begins with the highest symbol that a bucket has, and ends with an odd hash. */
static uint64_t count_in_gnu_hash(const struct tk_elf *elf, struct tk_reader r)
{
	uint32_t bucket_count = tk_read_u32(&r);
	uint32_t first = tk_read_u32(&r);
	uint64_t filter_words = tk_read_u32(&r);
	uint64_t last = 0;

	tk_reader_skip(&r, sizeof(uint32_t) + filter_words * elf->word_size);
	for (uint32_t i = 0; i < bucket_count && !r.bad; i++) {
		uint32_t start = tk_read_u32(&r);

		last = TK_MAX(last, start);
	}
	if (last < first)
		return 0;
	tk_reader_skip(&r, (last - first) * sizeof(uint32_t));
	while (!(tk_read_u32(&r) & 1) && !r.bad)
		last++;
	return r.bad ? 0 : last + 1;
}

static uint64_t count_symbols(const struct tk_elf *elf, struct tk_reader dynamic)
{
	tk_auto(tk_buffer_clear) struct tk_buffer table = { 0 };
	uint64_t old_elf_addr = value_of(elf, dynamic, DT_HASH);
	uint64_t elf_addr = old_elf_addr ?: value_of(elf, dynamic, DT_GNU_HASH);

	if (!elf_addr ||
	    !tk_elf_read_loaded(elf, elf_addr, old_elf_addr ? 8 : MOST_HASH_BYTES, &table, NULL))
		return 0;
	struct tk_reader r = tk_buffer_reader(&table);
	return old_elf_addr ? tk_peek_u32(&r, 4) : count_in_gnu_hash(elf, r);
}

static bool add(struct tk_elf *elf, struct tk_section section)
{
	const struct tk_segment *segment = tk_elf_segment_at(elf, section.elf_addr);

	if (!segment || !section.size)
		return false;
	section.file_off = segment->file_off + section.elf_addr - segment->elf_addr;
	return tk_vec_push(&elf->sections, section);
}

void tk_elf_derive_sections(struct tk_elf *elf)
{
	const struct tk_segment *segment = tk_elf_segment_of_type(elf, PT_DYNAMIC);
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	uint64_t symbol_size = elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);

	if (!segment ||
	    !tk_elf_read(elf, segment->file_off, TK_MIN(segment->file_size, LARGEST_DYNAMIC), &bytes,
	                 NULL) ||
	    !tk_vec_push(&elf->sections, (struct tk_section){ "" }))
		return;
	struct tk_reader dynamic = tk_buffer_reader(&bytes);
	struct tk_section names = { ".dynstr", SHT_STRTAB, .size = value_of(elf, dynamic, DT_STRSZ),
		                        .elf_addr = value_of(elf, dynamic, DT_STRTAB) };
	struct tk_section symbols = { ".dynsym", SHT_DYNSYM, .link = 1,
		                          .size = count_symbols(elf, dynamic) * symbol_size,
		                          .elf_addr = value_of(elf, dynamic, DT_SYMTAB) };

	elf->has_derived_sections = add(elf, names) && add(elf, symbols);
}

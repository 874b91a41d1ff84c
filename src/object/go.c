/* The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package. */
#include "object/go.h"

#include "object/sections.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

#define FLAG_TOPFRAME 1
#define FLAG_SPWRITE 2
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Words of moduledata. 1.20 put two more before gofunc. */
#define MODULE_NAMES 1
#define MODULE_TEXT 22
#define MODULE_GOFUNC_1_18 38
#define MODULE_GOFUNC_1_20 40

/* Offsets in a _func, counted from the end of its first member, whose size varies. */
enum field {
	NAME = 0,
	PCSP = 12,
	PCFILE = 16,
	PCLINE = 20,
	PCDATA_COUNT = 24,
	UNIT = 28
};

struct tk_go {
	const struct tk_elf *elf;
	struct tk_buffer bytes;
	uint32_t magic;
	uint8_t quantum;
	uint64_t function_count;
	uint64_t text_elf_addr;
	uint64_t gofunc_elf_addr; /* 0 where inlining cannot be read */
	struct tk_reader names;
	struct tk_reader units;
	struct tk_reader files;
	struct tk_reader programs;
	struct tk_reader functions;
};

static size_t address_size(const struct tk_go *go)
{
	return go->magic == MAGIC_1_16 ? 8 : 4;
}

/* Where funcID, flag, a pad and nfuncdata stand. */
static size_t flags_offset(const struct tk_go *go)
{
	return go->magic == MAGIC_1_20 ? 36 : 32;
}

static bool is_header(struct tk_reader r)
{
	uint32_t magic = tk_read_u32(&r);
	uint16_t pad = tk_read_u16(&r);
	uint8_t quantum = tk_read_u8(&r);

	return (magic == MAGIC_1_16 || magic == MAGIC_1_18 || magic == MAGIC_1_20) && !pad &&
	       (quantum == 1 || quantum == 4) && tk_read_u8(&r) == 8;
}

static struct tk_reader table_at(struct tk_reader *header)
{
	struct tk_reader r = tk_reader_at(header, tk_read_u64(header));

	header->bad |= r.bad;
	return tk_read_slice(&r, tk_reader_left(&r));
}

static bool read_header(struct tk_go *go, size_t offset)
{
	struct tk_reader all = tk_buffer_reader(&go->bytes);
	struct tk_reader r = tk_reader_at(&all, offset);

	r = tk_read_slice(&r, tk_reader_left(&r));
	if (!is_header(r))
		return false;
	go->magic = tk_read_u32(&r);
	tk_reader_skip(&r, 2);
	go->quantum = tk_read_u8(&r);
	tk_reader_skip(&r, 1);
	go->function_count = tk_read_u64(&r);
	tk_reader_skip(&r, 8);
	go->text_elf_addr = go->magic == MAGIC_1_16 ? 0 : tk_read_u64(&r);
	go->names = table_at(&r);
	go->units = table_at(&r);
	go->files = table_at(&r);
	go->programs = table_at(&r);
	go->functions = table_at(&r);
	return !r.bad && go->function_count &&
	       go->function_count < go->functions.len / (2 * address_size(go));
}

static uint64_t word_at(const struct tk_reader *r, size_t offset, size_t index)
{
	struct tk_reader at = tk_reader_at(r, offset + 8 * index);

	return tk_read_u64(&at);
}

/* lld leaves pointers to the dynamic loader: their values are only in the relocations. */
static void apply_relocations(const struct tk_elf *elf, const struct tk_section *section,
                              struct tk_buffer *data)
{
	const struct tk_section *table = tk_elf_section(elf, ".rela.dyn");
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!table || data->len < 8 || !tk_elf_read_section(elf, table, &bytes, NULL))
		return;
	for (struct tk_reader r = tk_buffer_reader(&bytes); tk_reader_left(&r) >= sizeof(Elf64_Rela);) {
		uint64_t offset = tk_read_u64(&r) - section->elf_addr;
		uint64_t info = tk_read_u64(&r);
		uint64_t addend = tk_read_u64(&r);

		if (!ELF64_R_SYM(info) && offset <= data->len - 8)
			memcpy(data->data + offset, &addend, 8);
	}
}

/* moduledata is the one place that points at the header and then at the names. */
static void read_module(struct tk_go *go, uint64_t bytes_elf_addr, size_t header_offset)
{
	const struct tk_section *section =
		tk_elf_section(go->elf, ".go.module") ?: tk_elf_section(go->elf, ".noptrdata");
	uint64_t names_elf_addr = bytes_elf_addr + go->bytes.len - go->names.len;
	tk_auto(tk_buffer_clear) struct tk_buffer data = { 0 };

	if (go->magic == MAGIC_1_16 || !section || !tk_elf_read_section(go->elf, section, &data, NULL))
		return;
	apply_relocations(go->elf, section, &data);
	struct tk_reader r = tk_buffer_reader(&data);
	for (size_t offset = 0; offset < data.len; offset += 8) {
		if (word_at(&r, offset, 0) != bytes_elf_addr + header_offset ||
		    word_at(&r, offset, MODULE_NAMES) != names_elf_addr)
			continue;
		go->text_elf_addr = word_at(&r, offset, MODULE_TEXT);
		go->gofunc_elf_addr =
			word_at(&r, offset, go->magic == MAGIC_1_18 ? MODULE_GOFUNC_1_18 : MODULE_GOFUNC_1_20);
		return;
	}
}

static const struct tk_section *find_section(const struct tk_elf *elf)
{
	const struct tk_section *own =
		tk_elf_section(elf, ".gopclntab") ?: tk_elf_section(elf, ".data.rel.ro.gopclntab");

	/* An external linker merges the table of a position-independent program into its like. */
	if (!own && tk_elf_section(elf, ".go.buildinfo"))
		return tk_elf_section(elf, ".data.rel.ro");
	return own;
}

struct tk_go *tk_go_load(const struct tk_elf *elf, struct tk_error *err)
{
	const struct tk_section *section = elf->word_size == 8 ? find_section(elf) : NULL;

	*err = (struct tk_error){ 0 };
	if (!section)
		return NULL;
	struct tk_go *go = calloc(1, sizeof(*go));
	if (go && tk_elf_read_section(elf, section, &go->bytes, err)) {
		go->elf = elf;
		for (size_t offset = 0; offset < go->bytes.len; offset += 8) {
			if (!read_header(go, offset))
				continue;
			read_module(go, section->elf_addr, offset);
			if (go->text_elf_addr || go->magic == MAGIC_1_16)
				return go;
			break;
		}
		tk_error_set(err, 0, "its Go table is damaged, or of a Go that this takibi does not know");
	}
	tk_go_free(go);
	return NULL;
}

void tk_go_free(struct tk_go *go)
{
	if (!go)
		return;
	tk_buffer_clear(&go->bytes);
	free(go);
}

/* The index holds a start and a record's offset for each function, and then the end of the last. */
static uint64_t index_word(const struct tk_go *go, uint64_t word)
{
	struct tk_reader r = tk_reader_at(&go->functions, word * address_size(go));

	return tk_read_uint(&r, address_size(go));
}

bool tk_go_find(const struct tk_go *go, uint64_t elf_addr, struct tk_go_function *function)
{
	if (!go)
		return false;
	uint64_t target = elf_addr - go->text_elf_addr;
	uint64_t low = 0;
	uint64_t high = go->function_count;
	if (target < index_word(go, 0) || target >= index_word(go, 2 * high))
		return false;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		*(index_word(go, 2 * middle) <= target ? &low : &high) = middle;
	}
	struct tk_reader r = tk_reader_at(&go->functions, index_word(go, 2 * low + 1));
	tk_reader_skip(&r, address_size(go));
	function->record = tk_read_slice(&r, tk_reader_left(&r));
	function->start_elf_addr = go->text_elf_addr + index_word(go, 2 * low);
	function->end_elf_addr = go->text_elf_addr + index_word(go, 2 * high);
	function->name = tk_peek_string(&go->names, tk_peek_u32(&function->record, NAME));
	uint32_t flags = tk_peek_u32(&function->record, flags_offset(go)) >> 8;
	function->outermost = flags & FLAG_TOPFRAME || strcmp(function->name, "runtime.goexit") == 0;
	function->switches_stack = flags & FLAG_SPWRITE;
	/* Go's own linker lists C functions too, but knows nothing of their frames. */
	return *function->name && tk_peek_u32(&function->record, PCSP);
}

uint64_t tk_go_find_named(const struct tk_go *go, const char *name, uint64_t *size)
{
	*size = 0;
	for (uint64_t i = 0; go && i < go->function_count; i++) {
		uint32_t name_offset =
			tk_peek_u32(&go->functions, index_word(go, 2 * i + 1) + address_size(go) + NAME);

		if (strcmp(tk_peek_string(&go->names, name_offset), name) == 0) {
			*size = index_word(go, 2 * i + 2) - index_word(go, 2 * i);
			return go->text_elf_addr + index_word(go, 2 * i);
		}
	}
	return 0;
}

/* Runs the program at a field of the record: pairs of a value's step and an address's step. */
static int32_t value_at(const struct tk_go *go, const struct tk_go_function *function, size_t field,
                        uint64_t elf_addr)
{
	uint32_t offset = tk_peek_u32(&function->record, field);
	struct tk_reader r = tk_reader_at(&go->programs, offset);
	uint64_t end = function->start_elf_addr;
	uint32_t value = UINT32_MAX;

	for (bool first = true; offset; first = false) {
		uint32_t step = (uint32_t)tk_read_uleb(&r);

		value += step >> 1 ^ -(step & 1);
		end += tk_read_uleb(&r) * go->quantum;
		if (r.bad || (!step && !first))
			break;
		if (elf_addr < end)
			return (int32_t)value;
	}
	return -1;
}

int32_t tk_go_frame_size(const struct tk_go *go, const struct tk_go_function *function,
                         uint64_t elf_addr)
{
	return value_at(go, function, PCSP, elf_addr);
}

static struct tk_source_frame position(const struct tk_go *go,
                                       const struct tk_go_function *function, uint64_t elf_addr,
                                       const char *name)
{
	int32_t file = value_at(go, function, PCFILE, elf_addr);
	int32_t line = value_at(go, function, PCLINE, elf_addr);
	uint64_t slot = (uint64_t)tk_peek_u32(&function->record, UNIT) + (uint32_t)file;

	if (file < 0 || line < 0)
		return (struct tk_source_frame){ .function = name };
	const char *path = tk_peek_string(&go->files, tk_peek_u32(&go->units, 4 * slot));
	return (struct tk_source_frame){ name, path, (uint32_t)line };
}

static int32_t inline_index(const struct tk_go *go, const struct tk_go_function *function,
                            uint64_t elf_addr)
{
	if (tk_peek_u32(&function->record, PCDATA_COUNT) <= PCDATA_INLINE_INDEX)
		return -1;
	return value_at(go, function, flags_offset(go) + 4 + 4 * (size_t)PCDATA_INLINE_INDEX, elf_addr);
}

/* Gives the name of an inlined function, and moves *elf_addr to its call. NULL if unreadable. */
static const char *read_inlined_call(const struct tk_go *go, const struct tk_go_function *function,
                                     uint32_t index, uint64_t *elf_addr)
{
	const struct tk_reader *record = &function->record;
	uint64_t slot = (uint64_t)tk_peek_u32(record, PCDATA_COUNT) + FUNCDATA_INLINE_TREE;
	uint64_t tree = go->gofunc_elf_addr + tk_peek_u32(record, flags_offset(go) + 4 + 4 * slot);
	uint64_t size = go->magic == MAGIC_1_20 ? 16 : 20;
	tk_auto(tk_buffer_clear) struct tk_buffer call = { 0 };

	if (!go->gofunc_elf_addr ||
	    tk_peek_u32(record, flags_offset(go)) >> 24 <= FUNCDATA_INLINE_TREE ||
	    !tk_elf_read_loaded(go->elf, tree + index * size, size, &call, NULL))
		return NULL;
	struct tk_reader r = tk_buffer_reader(&call);
	tk_reader_skip(&r, go->magic == MAGIC_1_20 ? 4 : 12);
	uint32_t name_offset = tk_read_u32(&r);
	*elf_addr = function->start_elf_addr + tk_read_u32(&r);
	/* A true offset starts a name. This catches a moduledata of a layout that we do not know. */
	bool starts_name = !name_offset || !*tk_peek_string(&go->names, name_offset - 1);
	const char *name = tk_peek_string(&go->names, name_offset);
	return !r.bad && starts_name && *name ? name : NULL;
}

void tk_go_source(const struct tk_go *go, const struct tk_go_function *function, uint64_t elf_addr,
                  struct tk_source_frames *frames)
{
	for (int32_t index; (index = inline_index(go, function, elf_addr)) >= 0;) {
		uint64_t call_elf_addr;
		const char *name = read_inlined_call(go, function, (uint32_t)index, &call_elf_addr);

		if (!name || frames->len == TK_MAX_INLINED - 1) {
			/* The line at hand is another function's, so give none. */
			frames->at[0] = (struct tk_source_frame){ .function = function->name };
			frames->len = 1;
			return;
		}
		frames->at[frames->len++] = position(go, function, elf_addr, name);
		elf_addr = call_elf_addr;
	}
	frames->at[frames->len++] = position(go, function, elf_addr, function->name);
}

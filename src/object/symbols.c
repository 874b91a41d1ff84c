#include "object/symbols.h"

#include "object/arch/arch.h"
#include "object/sections.h"

/* How far back to look for a function that has other symbols inside it. */
#define MAX_NESTED 32
#define LARGEST_UNSIZED (4 * TK_KIB)

struct tk_elf_symbol tk_read_elf_symbol(struct tk_reader *r, uint8_t word_size)
{
	struct tk_elf_symbol symbol = { .name_offset = tk_read_u32(r) };

	if (word_size == 4) {
		symbol.value = tk_read_u32(r);
		symbol.size = tk_read_u32(r);
	}
	symbol.info = tk_read_u8(r);
	tk_reader_skip(r, 1);
	symbol.section = tk_read_u16(r);
	if (word_size == 8) {
		symbol.value = tk_read_u64(r);
		symbol.size = tk_read_u64(r);
	}
	return symbol;
}

bool tk_symbols_keep(struct tk_symbols *symbols, struct tk_buffer *bytes)
{
	if (bytes->failed || !tk_vec_push(&symbols->storage, bytes->data))
		return false;
	*bytes = (struct tk_buffer){ 0 };
	return true;
}

/* How much code there is from the symbol to the end of its section. */
static uint64_t code_left_at(const struct tk_elf *elf, const struct tk_elf_symbol *raw)
{
	if (elf->has_derived_sections) {
		const struct tk_segment *segment = tk_elf_segment_at(elf, raw->value);

		return segment && segment->flags & PF_X
		           ? segment->elf_addr + segment->file_size - raw->value
		           : 0;
	}
	if (raw->section >= elf->sections.len)
		return 0;
	const struct tk_section *section = &elf->sections.at[raw->section];
	uint64_t offset = raw->value - section->elf_addr;
	return section->flags & SHF_EXECINSTR && offset < section->size ? section->size - offset : 0;
}

static uint64_t extent_at(const struct tk_elf *elf, uint64_t elf_addr)
{
	tk_auto(tk_buffer_clear) struct tk_buffer code = { 0 };
	const struct tk_object_arch *arch = tk_object_arch_of(elf->machine);

	tk_elf_read_loaded(elf, elf_addr, LARGEST_UNSIZED, &code, NULL);
	return arch ? arch->function_extent(tk_buffer_reader(&code)) : 0;
}

/* Assembly often leaves out the type and the size. A full table says where such a function ends, by
 * having the next one. In any other, functions without a symbol can lie between the two. */
static bool describe(const struct tk_elf *elf, bool full_table, const struct tk_elf_symbol *raw,
                     struct tk_symbol *symbol)
{
	unsigned type = ELF64_ST_TYPE(raw->info);
	uint64_t left = raw->section ? code_left_at(elf, raw) : 0;
	uint64_t size = raw->size;

	symbol->is_local = ELF64_ST_BIND(raw->info) == STB_LOCAL;
	if (!left || (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return false;
	/* Arm's "$x" and "$d" only mark where code and data begin. */
	if (type == STT_NOTYPE && *symbol->name == '$')
		return false;
	symbol->size_is_limit = !size;
	if (!size)
		size = full_table ? left : type == STT_FUNC ? extent_at(elf, raw->value) : 0;
	symbol->elf_addr = raw->value;
	symbol->size = (uint32_t)TK_MIN(size, UINT32_MAX);
	return size;
}

bool tk_symbols_add_table(struct tk_symbols *symbols, const struct tk_elf *elf,
                          const struct tk_section *table, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer entries = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };
	const struct tk_section *names_section = tk_elf_linked(elf, table);

	if (!names_section)
		return tk_fail(err, 0, "it is damaged: a symbol table has no names");
	if (!tk_elf_read_section(elf, table, &entries, err) ||
	    !tk_elf_read_section(elf, names_section, &names, err))
		return false;
	const char *text = tk_buffer_string(&names);
	size_t text_len = names.len;
	if (!tk_symbols_keep(symbols, &names))
		return tk_fail_memory(err);
	for (struct tk_reader r = tk_buffer_reader(&entries); tk_reader_left(&r);) {
		struct tk_elf_symbol raw = tk_read_elf_symbol(&r, elf->word_size);
		struct tk_symbol symbol = { 0 };

		if (r.bad || (raw.name_offset && raw.name_offset >= text_len))
			return tk_fail(err, 0, "it is damaged: a symbol table is malformed");
		symbol.name = text + raw.name_offset;
		if (raw.name_offset && describe(elf, table->type == SHT_SYMTAB, &raw, &symbol) &&
		    !tk_vec_push(&symbols->list, symbol))
			return tk_fail_memory(err);
	}
	return true;
}

bool tk_symbols_sort(struct tk_symbols *symbols, struct tk_error *err)
{
	if (tk_vec_sort_by_key(&symbols->list))
		return true;
	symbols->list.len = 0;
	return tk_fail_memory(err);
}

/* Among aliases: malloc before __libc_malloc, free before cfree. */
static bool reads_better(const struct tk_symbol *a, const struct tk_symbol *b)
{
	size_t a_underscores = strspn(a->name, "_");
	size_t b_underscores = strspn(b->name, "_");
	size_t a_len = strcspn(a->name, "@");
	size_t b_len = strcspn(b->name, "@");

	if (a->size_is_limit != b->size_is_limit)
		return b->size_is_limit;
	if (a->is_local != b->is_local)
		return b->is_local;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return a_len != b_len ? a_len < b_len : strcmp(a->name, b->name) < 0;
}

const struct tk_symbol *tk_symbols_find(const struct tk_symbols *symbols, uint64_t elf_addr)
{
	size_t rank = tk_vec_rank(&symbols->list, elf_addr);
	const struct tk_symbol *best = NULL;

	for (size_t seen = 0; seen < rank && seen < MAX_NESTED; seen++) {
		const struct tk_symbol *symbol = &symbols->list.at[rank - 1 - seen];
		bool nearest = symbol->elf_addr == symbols->list.at[rank - 1].elf_addr;

		if (best && !best->size_is_limit && symbol->elf_addr != best->elf_addr)
			break;
		if (*symbol->name && elf_addr - symbol->elf_addr < symbol->size &&
		    (nearest || !symbol->size_is_limit) && (!best || reads_better(symbol, best)))
			best = symbol;
	}
	return best;
}

void tk_symbols_clear(struct tk_symbols *symbols)
{
	for (size_t i = 0; i < symbols->storage.len; i++)
		free(symbols->storage.at[i]);
	tk_vec_clear(&symbols->storage);
	tk_vec_clear(&symbols->list);
}

void tk_each_symbol(const struct tk_elf *elf, const struct tk_section *table, const char *prefix,
                    void (*visit)(void *context, const char *rest, struct tk_elf_symbol symbol),
                    void *context)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer entries = { 0 };
	const struct tk_section *strings = table ? tk_elf_linked(elf, table) : NULL;
	size_t len = strlen(prefix);

	if (!strings || !tk_elf_read_section(elf, strings, &names, NULL) ||
	    !tk_elf_read_section(elf, table, &entries, NULL))
		return;
	const char *text = tk_buffer_string(&names);
	for (struct tk_reader r = tk_buffer_reader(&entries); !names.failed && tk_reader_left(&r);) {
		struct tk_elf_symbol symbol = tk_read_elf_symbol(&r, elf->word_size);

		if (!r.bad && symbol.section && symbol.name_offset < names.len &&
		    strncmp(text + symbol.name_offset, prefix, len) == 0)
			visit(context, text + symbol.name_offset + len, symbol);
	}
}

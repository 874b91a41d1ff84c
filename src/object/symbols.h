/* Function symbols, by address. A symbol covers only its own size: the nearest earlier one is
 * usually not the function, in a stripped file. One thread at a time. */
#pragma once

#include "object/elf.h"

struct tk_symbol {
	uint64_t elf_addr;
	const char *name;
	uint32_t size;
	bool is_local;
	bool size_is_limit; /* it has no size of its own, so it ends at the next symbol at the latest */
};

/* Zeroed, it is empty. */
struct tk_symbols {
	TK_VEC(struct tk_symbol) list;
	TK_VEC(void *) storage; /* what the names point into */
};

/* Adds the functions of a SHT_SYMTAB or SHT_DYNSYM section. */
bool tk_symbols_add_table(struct tk_symbols *symbols, const struct tk_elf *elf,
                          const struct tk_section *table, struct tk_error *err);

/* Adds NAME@plt for each stub of the procedure linkage tables. The list must be sorted, and is
 * left so. */
bool tk_symbols_add_stubs(struct tk_symbols *symbols, const struct tk_elf *elf,
                          struct tk_error *err);

/* Adds the functions in the text of /proc/kallsyms, at their distance from base. Takes the text. */
bool tk_symbols_add_kallsyms(struct tk_symbols *symbols, struct tk_buffer *text, uint64_t base,
                             struct tk_error *err);

/* Takes the bytes, and keeps them until the symbols are cleared. False when memory runs out. */
bool tk_symbols_keep(struct tk_symbols *symbols, struct tk_buffer *bytes);

/* Needed between adding and finding. */
bool tk_symbols_sort(struct tk_symbols *symbols, struct tk_error *err);

/* Of the symbols that cover elf_addr, the one that a programmer would have written, or NULL. */
const struct tk_symbol *tk_symbols_find(const struct tk_symbols *symbols, uint64_t elf_addr);

void tk_symbols_clear(struct tk_symbols *symbols);

/* One entry of a symbol table. */
struct tk_elf_symbol {
	uint64_t value;
	uint64_t size;
	uint32_t name_offset;
	uint16_t section;
	uint8_t info;
};

struct tk_elf_symbol tk_read_elf_symbol(struct tk_reader *r, uint8_t word_size);

/* Visits each symbol that the table defines and whose name has the prefix, with the rest of its
 * name. The table may be NULL. */
void tk_each_symbol(const struct tk_elf *elf, const struct tk_section *table, const char *prefix,
                    void (*visit)(void *context, const char *rest, struct tk_elf_symbol symbol),
                    void *context);

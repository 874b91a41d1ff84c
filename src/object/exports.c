#include "object/exports.h"

#include "object/sections.h"
#include "object/symbols.h"

void tk_exports_clear(struct tk_exports *exports)
{
	tk_buffer_clear(&exports->names);
	tk_buffer_clear(&exports->entries);
}

static bool load(const struct tk_elf *elf, const struct tk_section *section, struct tk_buffer *out)
{
	return out->len || (section && tk_elf_read_section(elf, section, out, NULL) && out->len);
}

uint64_t tk_exports_find(struct tk_exports *exports, const char *name)
{
	const struct tk_elf *elf = exports->elf;
	const struct tk_section *table = elf ? tk_elf_section_of_type(elf, SHT_DYNSYM) : NULL;

	/* Most binaries that are asked do not have the name at all. */
	if (!table || !load(elf, tk_elf_linked(elf, table), &exports->names) ||
	    !memmem(exports->names.data, exports->names.len, name, strlen(name) + 1) ||
	    !load(elf, table, &exports->entries))
		return 0;
	struct tk_reader names = tk_buffer_reader(&exports->names);
	for (struct tk_reader r = tk_buffer_reader(&exports->entries); tk_reader_left(&r);) {
		struct tk_elf_symbol symbol = tk_read_elf_symbol(&r, elf->word_size);

		if (!r.bad && symbol.section && !strcmp(tk_peek_string(&names, symbol.name_offset), name))
			return symbol.value;
	}
	return 0;
}

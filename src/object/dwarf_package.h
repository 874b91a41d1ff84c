/* A .dwp file, which holds the split DWARF of all the units of a binary (DWARF 5, section 7.3.5).
 * One thread at a time. */
#pragma once

#include "object/dwarf_image.h"

/* Zeroed, it has no units. */
struct tk_dwarf_package {
	struct tk_spill image;
	const uint8_t *bytes; /* of that */
	struct tk_buffer index;
};

/* False unless the file is one. */
bool tk_dwarf_package_load(struct tk_dwarf_package *package, const struct tk_elf *elf);
void tk_dwarf_package_clear(struct tk_dwarf_package *package);

/* As tk_dwarf_image() gives it, the .dwo file of the unit with that id. NULL if it has none. */
uint8_t *tk_dwarf_package_unit(const struct tk_dwarf_package *package, uint64_t id,
                               struct tk_spill *image);

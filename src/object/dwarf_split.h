/* Split DWARF, which lies outside its binary: in a .dwo file for each unit, or in one .dwp package.
 * One thread at a time. */
#pragma once

#include "object/dwarf_package.h"
#include "object/opener.h"

/* Zeroed but for the first two, it is ready. */
struct tk_split_dwarf {
	const struct tk_opener *files;
	const char *binary_path;
	struct tk_dwarf_package package;
	bool has_sought_package;
};

void tk_split_dwarf_clear(struct tk_split_dwarf *split);

/* A file in memory with the image of the unit that has this id, or -1. dwo_path may be NULL. */
int tk_split_dwarf_copy(struct tk_split_dwarf *split, uint64_t id, const char *dwo_path);

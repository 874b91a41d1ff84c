/* The names that a binary offers to the dynamic loader, which stripping leaves. One thread at a
 * time. */
#pragma once

#include "object/elf.h"

/* Starts as { elf }, and reads what it needs. */
struct tk_exports {
	const struct tk_elf *elf;
	struct tk_buffer names;
	struct tk_buffer entries;
};

void tk_exports_clear(struct tk_exports *exports);

/* The elf_addr of a function or variable that it defines, or 0. */
uint64_t tk_exports_find(struct tk_exports *exports, const char *name);

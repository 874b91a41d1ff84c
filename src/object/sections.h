/* The content of an ELF file's sections, decompressed where they are compressed. Any thread. */
#pragma once

#include "base/spill.h"
#include "object/elf.h"

/* Replaces out's content with the section's. */
bool tk_elf_read_section(const struct tk_elf *elf, const struct tk_section *section,
                         struct tk_buffer *out, struct tk_error *err);

/* Adds the section's content piece by piece, so that it is never in memory whole. */
bool tk_elf_spill_section(const struct tk_elf *elf, const struct tk_section *section,
                          struct tk_spill *out, struct tk_error *err);

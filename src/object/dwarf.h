/* Lines and inlined frames from DWARF, through libdw. A build without it finds none. One thread
 * at a time. */
#pragma once

#include "object/elf.h"
#include "object/opener.h"
#include "object/source.h"

struct tk_dwarf;

/* Copies what it needs out of elf and, if not NULL, out of the file that dwz shared. NULL if there
 * is no DWARF; then err is set only for damage. Split DWARF is read with `files`, from .dwo files
 * or from the .dwp beside the binary at `path`. Those two must outlive the result. */
struct tk_dwarf *tk_dwarf_open(const struct tk_elf *elf, const struct tk_elf *shared,
                               const struct tk_opener *files, const char *path,
                               struct tk_error *err);
void tk_dwarf_free(struct tk_dwarf *dwarf);

/* Fills an empty list, or leaves it so. Names are demangled. Strings are valid until
 * tk_dwarf_free(). */
void tk_dwarf_source(struct tk_dwarf *dwarf, uint64_t elf_addr, struct tk_source_frames *frames);

/* Gives back the memory that can be read again from a file. */
void tk_dwarf_release_pages(const struct tk_dwarf *dwarf);

/* Whether the split DWARF of some address was not found. */
bool tk_dwarf_lacks_split_unit(const struct tk_dwarf *dwarf);

/* Names for the addresses of one module, from the best of all that it has: Go's table, symbols and
 * DWARF, here or in a debug file. Creating one can take seconds. One thread at a time. */
#pragma once

#include "object/module.h"
#include "object/source.h"

struct tk_symbolizer;

/* The module must outlive it, and learns of any damage. NULL when memory runs out. */
struct tk_symbolizer *tk_symbolizer_new(struct tk_module *module);
/* A better one, from debuginfod, if the one above found no debug information. Or else NULL. */
struct tk_symbolizer *tk_symbolizer_download(struct tk_module *module);
/* A quicker one, from the symbols in the file itself. */
struct tk_symbolizer *tk_symbolizer_of_symbols(struct tk_module *module);
void tk_symbolizer_free(struct tk_symbolizer *symbolizer);
TK_DEFINE_AUTO(tk_symbolizer_free, struct tk_symbolizer)

/* Gives back the memory that look-ups have touched, and that can be read again from a file. */
void tk_symbolizer_release_pages(struct tk_symbolizer *symbolizer);

/* Gives at least one frame, and only the last can lack a name. The strings are valid until the
 * next call. Returns where that last function starts, or elf_addr if nothing tells. */
uint64_t tk_symbolizer_look_up(struct tk_symbolizer *symbolizer, uint64_t elf_addr,
                               struct tk_source_frames *frames);

/* The size of the function that holds the address, and where it starts; or 0 if nothing tells. */
uint64_t tk_symbolizer_extent(struct tk_symbolizer *symbolizer, uint64_t elf_addr,
                              uint64_t *start_elf_addr);

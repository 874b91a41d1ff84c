/* The function table of a Go program, 1.16 or later, which stripping leaves in place: names,
 * lines, inlining and frame sizes. Immutable once loaded, so any thread may use it. */
#pragma once

#include "object/elf.h"
#include "object/source.h"

struct tk_go;

struct tk_go_function {
	const char *name; /* valid as long as the table */
	uint64_t start_elf_addr;
	uint64_t end_elf_addr; /* where the next one starts */
	bool outermost;        /* nothing calls it */
	bool switches_stack;   /* it sets sp to what the table cannot tell */
	struct tk_reader record;
};

/* NULL with err->message empty if this is not a Go program. elf must outlive the table. */
struct tk_go *tk_go_load(const struct tk_elf *elf, struct tk_error *err);
void tk_go_free(struct tk_go *go);

/* False for a NULL table too. */
bool tk_go_find(const struct tk_go *go, uint64_t elf_addr, struct tk_go_function *function);

/* Where the function of this name starts, or 0; and its size. It goes through all of them. */
uint64_t tk_go_find_named(const struct tk_go *go, const char *name, uint64_t *size);

/* The bytes between sp and the return address, or -1. */
int32_t tk_go_frame_size(const struct tk_go *go, const struct tk_go_function *function,
                         uint64_t elf_addr);

/* Fills an empty list. Its strings are valid as long as the table. */
void tk_go_source(const struct tk_go *go, const struct tk_go_function *function, uint64_t elf_addr,
                  struct tk_source_frames *frames);

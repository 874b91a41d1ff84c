/* A window that slides over a binary's machine code. One thread at a time. */
#pragma once

#include "object/elf.h"

struct tk_code {
	const struct tk_elf *elf; /* if NULL, the window is all the code that there is */
	uint64_t elf_addr;        /* of the window */
	struct tk_buffer window;
};

/* Turns to another binary. */
void tk_code_use(struct tk_code *code, const struct tk_elf *elf);
void tk_code_clear(struct tk_code *code);

/* Up to len bytes, fewer where the code ends; len is at most 256. Valid until the next call. */
struct tk_reader tk_code_at(struct tk_code *code, uint64_t elf_addr, size_t len);

/* Up to len bytes that end at elf_addr, fewer where the code begins. */
struct tk_reader tk_code_before(struct tk_code *code, uint64_t elf_addr, size_t len);

/* A window that slides over the machine code of a binary or a process. One thread at a time. */
#pragma once

#include "object/elf.h"
#include "process/remote.h"

struct tk_code {
	const struct tk_elf *elf;
	uint64_t elf_addr; /* of the window */
	struct tk_buffer window;
	/* In place of elf, for mem_addrs. With neither, the window is all the code that there is. */
	const struct tk_remote *remote;
};

/* Turns to another binary. */
void tk_code_use(struct tk_code *code, const struct tk_elf *elf);
void tk_code_clear(struct tk_code *code);

/* Up to len bytes, fewer where the code ends; len is at most 256. Valid until the next call. */
struct tk_reader tk_code_at(struct tk_code *code, uint64_t elf_addr, size_t len);

/* Up to len bytes that end at elf_addr, fewer where the code begins. */
struct tk_reader tk_code_before(struct tk_code *code, uint64_t elf_addr, size_t len);

/* What reading a binary takes of its CPU's machine code. Any thread. */
#pragma once

#include "base/reader.h"

/* elf_addr is that of the reader's first byte, and the code starts at its position. */
struct tk_object_arch {
	size_t longest_stub;
	/* The address of the pointer that a PLT stub jumps through, or 0. */
	uint64_t (*stub_slot)(struct tk_reader code, uint64_t elf_addr);
	/* Where a function goes if it is one jump and nothing else, or 0. */
	uint64_t (*thunk_target)(struct tk_reader code, uint64_t elf_addr);
	/* The size of a function: up to the first instruction which does not go on to the next, and
	 * which no branch has passed over. 0 if there is none. */
	size_t (*function_extent)(struct tk_reader code);
};

extern const struct tk_object_arch tk_object_x86_64, tk_object_aarch64;

/* The table for an ELF machine, or NULL. */
const struct tk_object_arch *tk_object_arch_of(uint32_t machine);

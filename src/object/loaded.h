/* An ELF file put together again from a process's memory, for when the file itself is gone. It has
 * the code, the unwind tables and the exported symbols. Any thread. */
#pragma once

#include "object/elf.h"

struct tk_loaded {
	bool (*read)(const void *context, uint64_t mem_addr, void *bytes, size_t len);
	const void *context;
	uint64_t header_mem_addr;
};

/* NULL if no 64-bit ELF file is loaded there, or it cannot all be read. */
struct tk_elf *tk_elf_from_loaded(const struct tk_loaded *loaded);

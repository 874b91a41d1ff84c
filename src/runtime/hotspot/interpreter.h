/* A copy of one JVM's interpreter, which is generated as it starts and then stays as it is. One
 * thread at a time. */
#pragma once

#include "runtime/hotspot/vm.h"

/* The code through which one kind of method is entered. */
struct tk_hotspot_entry {
	uint64_t start_mem_addr;
	uint64_t end_mem_addr;
};

/* Zeroed, it is empty. */
struct tk_hotspot_interpreter {
	struct tk_code code;
	TK_VEC(struct tk_hotspot_entry) entries;
};

void tk_hotspot_interpreter_clear(struct tk_hotspot_interpreter *interpreter);
/* Copies it, unless it has not grown since the last call. */
void tk_hotspot_interpreter_read(struct tk_hotspot_interpreter *interpreter,
                                 const struct tk_hotspot_vm *vm);

static inline bool tk_hotspot_interpreter_has(const struct tk_hotspot_interpreter *interpreter,
                                              uint64_t mem_addr)
{
	return mem_addr - interpreter->code.elf_addr < interpreter->code.window.len;
}

/* NULL if the address is in none. */
const struct tk_hotspot_entry *tk_hotspot_entry_at(const struct tk_hotspot_interpreter *interpreter,
                                                   uint64_t mem_addr);

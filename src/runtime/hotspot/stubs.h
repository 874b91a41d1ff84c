/* The names of the routines that a JVM generates many to a blob, such as jbyte_arraycopy. One
 * thread at a time. */
#pragma once

#include "runtime/hotspot/vm.h"

struct tk_hotspot_stub {
	uint64_t start_mem_addr;
	uint64_t end_mem_addr;
	struct tk_routine *routine;
};

/* Zeroed but for the first members, it is empty. */
struct tk_hotspot_stubs {
	struct tk_map *cache;
	struct tk_span code; /* the range of the code cache */
	TK_VEC(struct tk_hotspot_stub) list;
	uint64_t newest_mem_addr; /* of the JVM's descriptions that have been read */
};

void tk_hotspot_stubs_clear(struct tk_hotspot_stubs *stubs);

/* NULL if the address is in none. Valid until the stubs are cleared. */
struct tk_routine *tk_hotspot_stub_at(struct tk_hotspot_stubs *stubs,
                                      const struct tk_hotspot_vm *vm, uint64_t mem_addr);

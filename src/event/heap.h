/* What sources say about memory: a sample can be an allocation, and later events tell its fate. */
#pragma once

#include <stdint.h>

#include "profile/tables.h"

/* Beside those of enum tk_block_flag. */
enum tk_allocation_flag {
	TK_ALLOCATION_BLOCK_FLAGS = 0xff,
	/* A collector frees it, so it may be garbage until a collection has come after it. Its stack
	 * ends with the managed frame that asked for it. */
	TK_ALLOCATION_IS_COLLECTED = 0x100,
	TK_ALLOCATION_IS_IN_HOOK = 0x200,            /* its innermost frames are takibi's own */
	TK_ALLOCATION_AWAITS_CLASS = 0x400,          /* a change will bring it */
	TK_ALLOCATION_IS_FOLLOWED_ELSEWHERE = 0x800, /* with no id: other samples tell what is held */
	TK_ALLOCATION_IS_OF_VM =
		0x1000, /* its stack ends in that way too, though no collector frees it */
};

/* Zeroed, the sample is none. The sample's weight is the bytes that it stands for. */
struct tk_allocation {
	uint64_t objects;       /* that it stands for */
	uint64_t id;            /* in its process, and rising with time; 0 if its free cannot be seen */
	uint64_t size;          /* as it was allocated, in any unit that its frees have too */
	uint64_t mem_addr;      /* of a mapping */
	const char *class_name; /* or NULL */
	uint32_t flags;
};

enum tk_heap_change_type {
	TK_HEAP_TIME_PASSED,
	TK_HEAP_FREE,  /* of `size` of the allocation with that id, or all of it for 0 */
	TK_HEAP_UNMAP, /* of `size` bytes from mem_addr */
	TK_HEAP_CLASS, /* of the allocation with that id */
	/* A collector has looked at the allocations up to that id, and what it found dead is freed. */
	TK_HEAP_COLLECTED,
	TK_HEAP_FORKED,         /* from the process whose pid is in `id` */
	TK_HEAP_FREES_LOST,     /* so nothing is known of what it held until now */
	TK_HEAP_COLLECTOR_LOST, /* the same, for what a collector frees */
	TK_HEAP_ENDED,          /* the program has */
};

struct tk_heap_change {
	enum tk_heap_change_type type;
	uint64_t id;
	uint64_t size;
	uint64_t mem_addr;
	const char *class_name;
};

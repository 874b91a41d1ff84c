/* The hooks on malloc, new, mmap and their relatives. Each passes its call on to the function that
 * the program would have had. Any thread. */
#pragma once

#include "hooks/sample.h"

/* What a runtime in the same library adds. */
struct tk_hook_listener {
	/* Called at each allocation, until it is true. May be NULL. */
	bool (*has_started)(void);
	/* The flags for a block that this code has asked for. */
	uint32_t (*flags_for)(uint64_t caller_mem_addr);
	/* These may be NULL too. While the last is true, the calling thread's frees do not count. */
	void (*after_sample)(uint64_t id, const struct tk_hook_allocation *allocation);
	bool (*is_shutting_down)(void);
};

/* For before tk_ring_open(). Returns the notes for the ring, or 0 when memory runs out. */
uint64_t tk_allocators_prepare(uint64_t interval);
void tk_allocators_listen(const struct tk_hook_listener *listener);

/* For a hook on a runtime's own allocator, which may call malloc in its turn. The first passes
 * three arguments on to a function that gives a block of that size, in place of the old or of 0. */
typedef uint64_t tk_allocator_function(uint64_t a, uint64_t b, uint64_t c);
uint64_t tk_allocators_call(tk_allocator_function *next, const uint64_t *arguments,
                            uint64_t old_mem_addr, uint64_t size, uint64_t caller_mem_addr);
void tk_allocators_release(uint64_t mem_addr);

/* Patches the objects that have been loaded since the last call. In the preloaded library that is
 * only for names that it must not export. Not from inside a hook. */
void tk_allocators_patch(void);
void tk_allocators_unpatch(void);

/* For a forked child, which must not draw its parent's gaps. */
void tk_allocators_after_fork(void);

/* The preloaded library has this, for allocations that come before its constructor. False if it
 * is too early to tell whether there will be a ring. */
bool tk_preload_start(void);

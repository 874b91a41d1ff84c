/* Copying the calling thread's stack, and its runtime's frames, into the ring. Any thread. */
#pragma once

#include "hooks/ring.h"

struct tk_hook_allocation {
	uint64_t size;
	uint64_t mem_addr;
	uint64_t place; /* alike for the allocations of one call in the code */
	uint32_t flags; /* of enum tk_allocation_flag */
	/* Fills in TK_RING_CLASS_SIZE zeroed bytes, and is called only if the sample is kept. May be
	 * NULL. */
	void (*name_class)(const struct tk_hook_allocation *allocation, char *name);
	void *context;
};

/* Fills in the rest of a sample that has its registers, and sends it. The frame that those are of
 * must still be there. Returns the bytes that it took, or 0 if there was no room. */
size_t tk_send_snapshot(struct tk_alloc_ring *ring, struct tk_ring_sample *sample,
                        const struct tk_hook_allocation *allocation);

/* Copies up to the first page that cannot be read, and returns how many bytes that was. */
size_t tk_hook_read(uint64_t mem_addr, void *bytes, size_t len);

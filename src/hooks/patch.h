/* Points other objects' calls of a function at a hook, by changing the addresses that the loader
 * has filled in for them. It is for code that was not preloaded. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tk_patch {
	const char *name;
	void *from;
	void *to;
	uint64_t spared_mem_addr; /* the object that has this address is left alone; or 0 */
	uint64_t only_mem_addr;   /* all others are; or 0 */
};

/* False if an object was still being loaded, or another thread was patching, so that it should be
 * tried again. */
bool tk_patch_all(const struct tk_patch *patches, size_t count);

/* It changes whenever an object is loaded. */
uint64_t tk_load_count(void);

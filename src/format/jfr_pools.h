/* The constants of a JFR file that is being written. Each function gives the key of one, which it
 * adds if it is new; 0 is null. A failed allocation shows in the end. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "profile/flat.h"

/* The key of STATE_RUNNABLE. */
#define TK_JFR_RUNNABLE 1

struct tk_jfr_pool {
	struct tk_map keys;
	struct tk_buffer bytes;
};

/* Zeroed but for the first, it is empty. */
struct tk_jfr_pools {
	const struct tk_flat *flat;
	struct tk_jfr_pool threads, stacks, methods, classes;
	struct tk_strings symbols;
	struct tk_buffer text;
};

void tk_jfr_pools_clear(struct tk_jfr_pools *pools);

uint64_t tk_jfr_pool_thread(struct tk_jfr_pools *pools, uint32_t thread);
uint64_t tk_jfr_pool_stack(struct tk_jfr_pools *pools, uint32_t step);
uint64_t tk_jfr_pool_symbol(struct tk_jfr_pools *pools, const char *text);
/* Takes its name as source has it: "java.lang.String[]". */
uint64_t tk_jfr_pool_class(struct tk_jfr_pools *pools, const char *name);

/* Adds the event that holds them all. */
void tk_jfr_add_checkpoint(struct tk_buffer *out, struct tk_jfr_pools *pools);

/* Choosing allocations, and sending them with their stacks.
 *
 * The gaps between samples are drawn in bytes from an exponential distribution. So an allocation of
 * size s has the chance 1 - exp(-s / interval), whatever came before it. A place that is chosen
 * thousands of times a second keeps only some of those, and says one in how many. Any thread. */
#pragma once

#include "hooks/snapshot.h"

/* Zeroed, it is ready. */
struct tk_countdown {
	uint64_t left;   /* an allocation that is smaller is only taken off this */
	uint64_t hidden; /* the rest of the gap, while a hook wants to hear of every allocation */
	uint64_t random;
	uint32_t generation; /* the ring's, when the gap was drawn */
};

/* For an allocation that is not smaller than `left`. Returns whether it is chosen. */
bool tk_countdown_passes(struct tk_countdown *countdown, uint64_t size, bool wants_every_call);

/* Sends one that was chosen. Returns its id, or 0 if it was not kept. */
uint64_t tk_hook_sample(const struct tk_hook_allocation *allocation);
uint64_t tk_hook_last_id(void);
/* For a library that shares a process with another. */
void tk_hook_start_ids_at(uint64_t id);

/* The sampled allocations that the target's processes still hold. It matches frees to them, and
 * writes what happens as the profile's blocks. One thread at a time, without the profile's lock.
 *
 * Memory that a child has from before its fork counts once, as the parent's. If the parent exits
 * first, as when a daemon starts, the child takes it over. */
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "record/live_profile.h"
#include "record/stacks/block_rows.h"

/* Zeroed but for the first members, it is empty. */
struct tk_heaps {
	struct tk_live_profile *live;
	uint64_t start_ns;
	bool exit_frees; /* or else what a process held at its exit counts as never freed */

	struct tk_map by_pid;
	TK_VEC(struct tk_held *) unwritten; /* of the slice */
	struct tk_block_rows rows;
	uint64_t changed_ns;
	uint64_t slice_end_ns;
	uint64_t held_bytes;
	uint64_t most_written_bytes; /* that were held at the end of a slice */
};

void tk_heaps_clear(struct tk_heaps *heaps);

/* Events must come in time order. The key has the sample's thread, stack and labels. */
void tk_heaps_allocate(struct tk_heaps *heaps, const struct tk_event *event,
                       struct tk_block_key key);
void tk_heaps_change(struct tk_heaps *heaps, const struct tk_event *event);
/* The kernel and the child's hooks may both tell of it, and the first counts. */
void tk_heaps_fork(struct tk_heaps *heaps, pid_t pid, pid_t parent, uint64_t time_ns);
/* The program has exited, or with `by_exec`, been replaced. */
void tk_heaps_end_program(struct tk_heaps *heaps, pid_t pid, uint64_t time_ns, bool by_exec);

/* Writes all that is left for the end of the profile. If there is a next, it starts with what is
 * still held. */
void tk_heaps_cut(struct tk_heaps *heaps, struct tk_live_profile *next);

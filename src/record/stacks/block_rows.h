/* Adds up the allocations and frees of one slice of time, so that like ones take one row of the
 * profile. Slices grow longer as rows grow many. So the rows follow the number of stacks and the
 * logarithm of the time, not the number of samples. One thread at a time. */
#pragma once

#include "profile/profile.h"

struct tk_amounts {
	uint64_t bytes, ticks, objects;
};

enum tk_ending {
	TK_ENDING_NOT_YET = 1,
	TK_ENDING_NOW,
	TK_ENDING_UNKNOWN, /* so it never counts as held */
};

/* The columns of a struct tk_block that make rows alike. */
struct tk_block_key {
	uint32_t part_of, thread, stack, labels, flags, fate;
	uint32_t ending; /* an enum tk_ending */
};

/* Zeroed, it is empty. */
struct tk_block_rows {
	TK_TABLE(struct tk_block_key) keys;
	TK_VEC(struct tk_amounts) sums; /* by key */
	uint64_t next_time_ns;          /* no two slices have the same time */
	bool failed;
};

void tk_block_rows_clear(struct tk_block_rows *rows);

/* Returns its place among the slice's rows, from 0. */
uint32_t tk_block_rows_add(struct tk_block_rows *rows, struct tk_block_key key,
                           struct tk_amounts amounts);

/* Ends the slice. All its rows get that time. Returns the id of the first. */
uint32_t tk_block_rows_write(struct tk_block_rows *rows, struct tk_profile *profile,
                             uint64_t time_ns);

/* How long the next slice should be. */
uint64_t tk_block_slice_ns(const struct tk_profile *profile, uint64_t time_ns);

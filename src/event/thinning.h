/* Thinning lowers a sampler's rate for as long as takibi cannot keep up, so that no time is lost.
 * Ticks come in groups. One of each group is kept, and counts for them all. A group's size is fixed
 * before its first tick, and the kept one is chosen by chance, so every share stays unbiased. The
 * BPF program includes this too. */
#pragma once

#include <linux/types.h>

#define TK_LARGEST_GROUP 64

/* Zeroed, it is between groups. */
struct tk_thinning {
	__u32 size;
	__u32 left;
	__u32 kept;
};

/* For a buffer: 1 while it is under half full, and twice as much for each sixteenth more. */
static inline __attribute__((always_inline)) __u32 tk_group_size_for(__u64 used, __u64 capacity)
{
	__u64 sixteenths = used * 16 / capacity;

	return sixteenths < 8 ? 1 : sixteenths < 13 ? 2U << (sixteenths - 8) : TK_LARGEST_GROUP;
}

/* How many ticks this one counts for; 0 to skip it. `size` and `random` are for a new group. */
static inline __attribute__((always_inline)) __u32 tk_thin(struct tk_thinning *thinning, __u32 size,
                                                           __u32 random)
{
	if (!thinning->left) {
		thinning->size = thinning->left = size;
		thinning->kept = random % size;
	}
	return --thinning->left == thinning->kept ? thinning->size : 0;
}

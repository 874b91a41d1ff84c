/* Comparing two profiles that have been merged into one, and telling change from chance.
 *
 * Each share gets a likelihood-ratio test. The threshold grows with the number of functions
 * (Bonferroni), so that two profiles of the same work show any change at all once in a hundred
 * times. It goes by tk_lens_independent_samples(). Where every event was counted, any difference is
 * real. Bytes held are an amount at an instant, whatever work was done before, so they are always
 * compared as amounts: a leak can be nearly the whole on both sides. One thread at a time. */
#pragma once

#include "profile/ranking.h"

/* With fewer samples than this in both together, a function can hardly pass any threshold. */
#define TK_FEWEST_TESTED 5

/* Shares are in percent. */
struct tk_shift {
	double before;
	double after; /* of the first profile's whole, if the comparison is absolute */
	bool is_noise;
};

struct tk_change {
	const struct tk_ranked *function;
	struct tk_shift self;
	struct tk_shift total;
};

/* Zeroed but for the first members, it is empty. */
struct tk_diff {
	bool wants_shares;         /* of allocations, which are otherwise compared as amounts */
	bool is_absolute;          /* both did the same work, so amounts are compared and not shares */
	size_t first_after_sample; /* of the merged profile */
	size_t first_after_thread;

	uint64_t wholes[2];
	bool is_exact;
	double ticks_per_value; /* independent samples for each unit of the wholes */
	double threshold;       /* in standard deviations */
	struct tk_ranking ranking;
	TK_VEC(struct tk_change) changes; /* by self: real ones first, then by size */
};

bool tk_diff_build(struct tk_diff *diff, const struct tk_profile *both, const struct tk_view *view,
                   struct tk_error *err);
void tk_diff_sort_by_total(struct tk_diff *diff);
void tk_diff_clear(struct tk_diff *diff);

/* For any part of the two wholes. */
struct tk_shift tk_diff_shift(const struct tk_diff *diff, uint64_t before, uint64_t after);

/* "new", "gone" or "". */
const char *tk_change_note(const struct tk_change *change);

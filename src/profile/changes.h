/* A comparison, as plain data. diff.h explains and fills it. */
#pragma once

#include "profile/ranking.h"
#include "profile/spread.h"

/* With fewer samples than this in both together, a function can hardly pass any threshold. */
#define TK_FEWEST_TESTED 5
#define TK_MOST_CULPRITS 5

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
	/* The percent of the whole that it is to blame for, or below 0, has saved. It is 0 where a
	 * function that it calls accounts for its change. */
	double blame;
};

/* Of all that a run took. */
struct tk_whole_change {
	struct tk_spread spread; /* with one run of each, it has only the means */
	double percent;
	double error_percent;
	double smallest_percent; /* that would have been seen */
	bool is_real;
};

struct tk_run {
	uint64_t first_sample; /* in the merged profile */
	uint64_t elapsed_ns;
};

enum tk_verdict {
	TK_INCONCLUSIVE,
	TK_SAME,
	TK_SLOWER,
	TK_FASTER,
};

/* Zeroed but for the first members, it is empty. */
struct tk_diff {
	bool wants_shares;          /* so the wholes say nothing, and allocations are not amounts */
	bool is_absolute;           /* both did the same work, so amounts are compared and not shares */
	bool wants_rates;           /* amounts, by the second */
	double tolerance_percent;   /* within which the wholes are the same; 0 for the usual */
	TK_VEC(struct tk_run) runs; /* those from before come first */
	size_t run_counts[2];

	struct tk_lens lens;
	uint64_t wholes[2]; /* of all the runs of each side */
	bool is_exact;
	bool is_by_second;      /* the runs were cut off by a clock, so the whole is a rate */
	double extents[2];      /* that amounts are divided by: the seconds, or the counts of runs */
	double ticks_per_value; /* independent samples for each unit of the wholes */
	double threshold;       /* in standard deviations */
	struct tk_ranking ranking;
	TK_VEC(struct tk_change) changes; /* culprits first, then the other real ones, by size */
	struct tk_whole_change whole;
	struct tk_whole_change elapsed; /* only with several runs */
	bool has_suspects;              /* changes that more runs might show to be real */
	enum tk_verdict verdict;
	double verdict_percent; /* how much slower, or below 0, faster */
	bool is_only_elapsed;   /* the verdict is about time that the samples do not cover */
	struct tk_change culprits[TK_MOST_CULPRITS];
	size_t culprit_count;
};

static inline bool tk_diff_has_runs(const struct tk_diff *diff)
{
	return diff->runs.len > 2;
}

/* For any part of the two wholes. It knows only of the noise of sampling. */
struct tk_shift tk_diff_shift(const struct tk_diff *diff, uint64_t before, uint64_t after);

/* "new", "gone" or "". */
const char *tk_change_note(const struct tk_change *change);
const char *tk_verdict_name(enum tk_verdict verdict);

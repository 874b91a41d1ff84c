/* What each place in the user's code does with memory: whether what it holds keeps rising, stays,
 * or is given back. One thread at a time. */
#pragma once

#include "report/places.h"

enum tk_trend {
	TK_TREND_GROWING,
	TK_TREND_PAGES, /* it touches new ones, and its frees were not seen */
	TK_TREND_HELD,
	TK_TREND_CHURN,
	TK_TREND_UNKNOWN,
	TK_TREND_COUNT
};

struct tk_memory_site {
	uint32_t place;
	enum tk_trend trend;
	uint64_t allocated;
	uint64_t live;
	uint64_t bytes_a_second; /* for one that is growing */
};

/* Zeroed, it is empty. */
struct tk_growth {
	struct tk_places places;
	TK_VEC(struct tk_memory_site) sites; /* by trend, and then largest first */
	/* For the places: the profile, with a sample for each block. */
	struct tk_profile blocks_as_samples;
};

/* For a profile that has blocks, which must outlive it. */
bool tk_growth_build(struct tk_growth *growth, const struct tk_profile *profile,
                     struct tk_error *err);
void tk_growth_clear(struct tk_growth *growth);

/* What `report` leads with for a profile of memory: its totals, and what grew. One thread at a
 * time. */
#pragma once

#include "profile/profile.h"

struct tk_memory_totals {
	uint64_t allocated, live, peak;
	uint64_t mapped;
	uint64_t pages;       /* the part of `allocated` that stands for page faults */
	uint64_t uncollected; /* held at the end, but too young for a collector to have looked at */
	/* Half of the 95% interval of the first three, in percent of each. */
	double allocated_margin, live_margin, peak_margin;
};

struct tk_memory_totals tk_memory_totals_of(const struct tk_profile *profile);
/* As a line of the summary. */
void tk_memory_print_totals(const struct tk_profile *profile, FILE *out);

/* The results of `takibi stat`, and how they are printed. Main thread only. */
#pragma once

#include "stat/meter.h"
#include "stat/usage.h"

#define TK_STAT_MAX_EVENTS 24

/* One figure over all runs. */
struct tk_spread {
	uint64_t count;
	double mean;
	double squares; /* the sum of squared distances from the mean */
	double least;
	double most;
};

struct tk_stat_event {
	struct tk_meter meter;
	bool was_asked_for;
	struct tk_error refusal; /* its message is empty if it was counted */
	struct tk_spread spread;
};

struct tk_stat_results {
	const char *target;
	int exit_status;
	struct tk_spread usage[TK_USAGE_COUNT];
	struct tk_spread utilisation;
	bool migrations_are_partial; /* only the first thread's are known */
	struct tk_stat_event events[TK_STAT_MAX_EVENTS];
	size_t event_count;
};

void tk_spread_add(struct tk_spread *spread, double value);

void tk_stat_print(const struct tk_stat_results *results, FILE *out);
void tk_stat_print_json(const struct tk_stat_results *results, FILE *out);

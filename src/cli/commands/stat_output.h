/* The results of `takibi stat`, and how they are printed. Main thread only. */
#pragma once

#include "stat/meter.h"
#include "stat/usage.h"

#define TK_STAT_MAX_EVENTS 32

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
	const char *spelling; /* as it was typed */
	bool has_modifier;
	bool uses_proc;          /* in place of the meter, which was refused */
	struct tk_error refusal; /* its message is empty if it was counted */
	struct tk_spread spread;
	uint64_t enabled_ns; /* of all runs */
	uint64_t running_ns;
	struct tk_meter_reading printed; /* by the last interval */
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
double tk_spread_deviation(const struct tk_spread *spread);

void tk_stat_print(const struct tk_stat_results *results, FILE *out);
void tk_stat_print_json(const struct tk_stat_results *results, FILE *out);

/* One event in a run, in the mean of several, or in an interval. */
struct tk_stat_row {
	const struct tk_stat_event *event;
	bool is_counted;
	double value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t elapsed_ns;
	uint64_t cpu_time_ns;
	uint64_t end_ns; /* of an interval, from the start; or 0 */
	bool is_mean;
	double error_percent; /* the standard error of that mean */
};

/* As `perf stat` prints it: as fields, or without a separator as a line under the heading. */
void tk_stat_print_row(const struct tk_stat_row *figures, const char *separator, FILE *out);
void tk_stat_print_heading(FILE *out);
/* A row for each event, with the mean of the runs. */
void tk_stat_print_fields(const struct tk_stat_results *results, const char *separator, FILE *out);

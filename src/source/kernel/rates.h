/* Keeps the kernel's timer from falling in step with periodic work, which would then always be seen
 * at the same point of its cycle. A perf event has one period, and that of an inherited event
 * cannot be changed. So there are two events, a little faster and a little slower than the rate
 * that was asked for, and they take turns of random lengths. Each stands still while the other
 * runs, which shifts it against the program and loses no part of a period. One thread at a time. */
#pragma once

#include "source/kernel/perf_event.h"

#define TK_MOST_RATES 2

struct tk_rates {
	size_t count;                        /* 1 for a count of events, or a period that was given */
	uint64_t periods[TK_MOST_RATES];     /* each a sample_period */
	const tk_fds *events[TK_MOST_RATES]; /* set by the owner */
	size_t current;
	bool is_running;
	uint64_t turn_ns; /* the mean length of a turn, at first */
	uint64_t turn_count;
	uint64_t began_ns;
	uint64_t due_ns;
};

/* attr is what tk_perf_sampling_attr() made. */
struct tk_rates tk_rates_for(const struct tk_sampling *sampling,
                             const struct perf_event_attr *attr);

void tk_rates_set_running(struct tk_rates *rates, bool running);

/* When the turn ends, or UINT64_MAX. */
static inline uint64_t tk_rates_deadline_ns(const struct tk_rates *rates)
{
	return rates->due_ns ?: UINT64_MAX;
}

/* Does nothing until the turn is over. */
void tk_rates_alternate(struct tk_rates *rates);

/* What to record. */
#pragma once

#include "process/scope.h"
#include "source/sampler.h"

#define TK_MOST_EVENTS 8
#define TK_MOST_FURTHER_SOURCES 4

struct tk_record_options {
	const struct tk_sampler *sampler; /* NULL for the best that works */
	/* Each has its counter and what it skips. With none, CPU time is sampled. */
	struct tk_sampling events[TK_MOST_EVENTS];
	size_t event_count;
	/* These are for all events. With neither rate set, each has its default. */
	uint64_t frequency_hz;
	uint64_t period;
	bool wants_highest_rate; /* so the frequency is lowered to what the sampler allows */
	bool avoids_signal_stack;
	const struct tk_alloc_options *alloc; /* if one of the events is alloc */
	struct tk_source_choice further_sources[TK_MOST_FURTHER_SOURCES];
	size_t further_source_count;
	enum tk_mode mode;
	bool wants_wakers;
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 for no limit */
	const struct tk_scope *scope;
	tk_pids threads;      /* whose samples are kept; empty for all */
	tk_mem_addrs owners;  /* likewise, of a runtime's threads */
	char *const *command; /* that is to be launched, or NULL */
	const char *target;   /* what to call the scope */
	bool keeps_arguments; /* in the titles of processes */
	const char *version;
	bool is_rolling;               /* it will be started with tk_recorder_start_rolling() */
	struct tk_record_cache *cache; /* NULL to keep nothing */
};

static inline bool tk_samples_memory(const struct tk_record_options *options)
{
	for (size_t i = 0; i < options->event_count; i++) {
		if (tk_counter_is_alloc(&options->events[i].counter))
			return true;
	}
	return false;
}

/* When threads are polled. The moments are random, so that none keeps step with the target, and any
 * thread can work them out. Time is counted in ticks, one a period, from 1. */
#pragma once

#include <stdbool.h>

#include "base/hash.h"

struct tk_schedule {
	uint64_t start_ns;
	uint64_t period_ns;
	/* Usually each period has one poll. If this is set, a poll is as likely just after another as
	 * at any time. That is for polls that hold the target up: work that they put off comes right
	 * after them, and must have the same chance of being seen. */
	bool is_memoryless;
};

/* The tick whose period holds that time. */
static inline uint64_t tk_schedule_tick_at(const struct tk_schedule *schedule, uint64_t time_ns)
{
	return time_ns < schedule->start_ns ? 0
	                                    : (time_ns - schedule->start_ns) / schedule->period_ns + 1;
}

/* The first poll after that time. Each slot of time has a random moment, which may be a poll. */
static inline uint64_t tk_schedule_after(const struct tk_schedule *schedule, uint64_t time_ns)
{
	uint64_t slots_a_period = schedule->is_memoryless ? 16 : 1;
	uint64_t slot_ns = schedule->period_ns / slots_a_period;

	for (uint64_t slot = time_ns < schedule->start_ns ? 0
	                                                  : (time_ns - schedule->start_ns) / slot_ns;
	     ; slot++) {
		uint64_t chance = tk_random_from(schedule->start_ns + slot);
		uint64_t poll_ns = schedule->start_ns + slot * slot_ns + chance % slot_ns;

		if ((chance >> 48) % slots_a_period == 0 && poll_ns > time_ns)
			return poll_ns;
	}
}

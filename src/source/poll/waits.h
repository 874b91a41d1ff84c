/* Samples of time off the CPU, for any sampler.
 *
 * A sleeping thread is never stopped: its stack is still, so it is read as it lies, once for each
 * sleep. Time spent waiting for a CPU is the scheduler's own count, and goes to the stack that the
 * thread was last seen with.
 *
 * The scheduler also says how long each thread ran, and the rest of its life was spent blocked. The
 * samples of each state are weighed so that they add up to that state's time. Time for which there
 * is no stack is emitted as lost. One thread at a time. */
#pragma once

#include "source/sampler.h"
#include "source/thread_poll.h"

/* Zeroed but for the first two members, it is ready. */
struct tk_waits {
	struct tk_thread_poll *polling;
	struct tk_sampler *sampler;
	struct tk_buffer scratch;
	bool kernel_stacks_are_hidden;
	bool has_warned;
	uint64_t lost_ticks; /* off the CPU */
};

void tk_waits_clear(struct tk_waits *waits);

/* Accounts for the threads that the poll has just checked. */
void tk_waits_tick(struct tk_waits *waits, struct tk_events *events);

/* Sets the ticks and the weight of a sample on the CPU. */
void tk_waits_weigh_running(struct tk_waits *waits, struct tk_event *sample);

/* Ends the sleeps that are still going on at this tick. */
void tk_waits_finish(struct tk_waits *waits, uint64_t tick, struct tk_events *events);

/* Samples of a runtime's threads that no thread of the kernel's carries while they wait: Ruby's M:N
 * threads. Each gets a negative tid, and its waits are told as sleeps are. One thread at a time. */
#pragma once

#include "runtime/vms.h"

/* Zeroed but for the first members, it is ready. */
struct tk_parking {
	struct tk_vms *vms;
	uint64_t period_ns;

	struct tk_map lots; /* by pid */
	pid_t last_tid;
	struct tk_buffer scratch;
	uint64_t lost_ticks;
};

void tk_parking_clear(struct tk_parking *parking);

/* Ticks count from 1. */
void tk_parking_tick(struct tk_parking *parking, uint64_t tick, struct tk_events *events);

/* For after a gap. Nothing shows whether a thread stayed parked, so the ticks between are lost. */
void tk_parking_skip(struct tk_parking *parking, uint64_t last_tick, uint64_t tick,
                     struct tk_events *events);

/* Ends the waits that are still going on at this tick. */
void tk_parking_finish(struct tk_parking *parking, uint64_t tick, struct tk_events *events);

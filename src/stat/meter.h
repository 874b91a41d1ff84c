/* Counting with perf events, for `takibi stat`. One thread at a time. */
#pragma once

#include "source/kernel/perf_event.h"

/* One perf event over many threads, and all that they create. Zeroed, it is closed. */
struct tk_meter {
	struct tk_counter counter;
	bool user_only;
	tk_fds fds;
};

/* With at_exec, it starts to count when the thread execs. */
bool tk_meter_add(struct tk_meter *meter, pid_t tid, bool at_exec, struct tk_error *err);

/* Scaled up, if the CPU had to share its counters. */
uint64_t tk_meter_read(const struct tk_meter *meter);

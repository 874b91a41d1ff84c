/* Counting with perf events, for `takibi stat`. One thread at a time. */
#pragma once

#include "source/kernel/perf_event.h"

/* One perf event over many threads, and all that they create. Zeroed, it is closed. */
struct tk_meter {
	struct tk_counter counter;
	bool user_only;
	bool kernel_only;
	size_t fds_a_thread; /* one for each kind of core */
	tk_fds fds;
};

/* With at_exec, it starts to count when the thread execs. */
bool tk_meter_add(struct tk_meter *meter, pid_t tid, bool at_exec, struct tk_error *err);
void tk_meter_close(struct tk_meter *meter);

struct tk_meter_reading {
	uint64_t count;      /* scaled up, if the CPU had to share its counters */
	uint64_t enabled_ns; /* that the threads have run, */
	uint64_t running_ns; /* and the part of it in which they were counted */
};

struct tk_meter_reading tk_meter_read(const struct tk_meter *meter);

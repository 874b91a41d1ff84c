/* An event on each CPU, for each of a sampler's rates, which runs a BPF program. The kernel ends
 * such an event for good when its CPU goes offline, as all but one do in a suspend. So they are
 * checked a few times a second, and opened again. One thread at a time. */
#pragma once

#include "source/kernel/rates.h"

/* Zeroed, it is closed. It must not move while it is open. */
struct tk_cpu_events {
	struct tk_rates rates;
	struct perf_event_attr attr;
	int program_fd;              /* borrowed */
	tk_fds fds[TK_MOST_RATES];   /* by CPU; -1 for one that is offline */
	TK_VEC(uint64_t) running_ns; /* by CPU, at the last check */
	uint64_t next_check_ns;
};

bool tk_cpu_events_open(struct tk_cpu_events *events, const struct tk_sampling *sampling,
                        struct tk_error *err);
bool tk_cpu_events_attach(struct tk_cpu_events *events, int program_fd, struct tk_error *err);
void tk_cpu_events_close(struct tk_cpu_events *events);

/* Does nothing until a check is due. */
void tk_cpu_events_revive(struct tk_cpu_events *events);

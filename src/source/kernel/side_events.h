/* Forks, execs, mappings, names and exits, and the CPU time used, from a perf event that samples
 * nothing. One thread at a time. */
#pragma once

#include "source/kernel/perf_event.h"

/* Zeroed, it is closed. */
struct tk_side_events {
	struct tk_perf_group group;
};

bool tk_side_events_open(struct tk_side_events *side, int epoll_fd, struct tk_error *err);

/* Adds the events, and returns how many the kernel lost. */
uint64_t tk_side_events_collect(struct tk_side_events *side, struct tk_events *events);

/* The events for an MMAP or MMAP2 record, and for a COMM, FORK or EXIT one. NULL if it is damaged,
 * or memory runs out. */
struct tk_event *tk_side_event_of_map(struct tk_perf_record *record, uint64_t time_ns);
struct tk_event *tk_side_event_of_task(struct tk_perf_record *record, uint64_t time_ns);

/* The kernel's records of forks, execs, mappings, names and exits. tk_source_side_events gets them,
 * and the CPU time used, from a perf event that samples nothing. Any thread. */
#pragma once

#include "source/kernel/perf_event.h"

#define TK_PERF_BUILD_ID_SIZE 20

/* Leaves "" for one that is all zeros. */
void tk_perf_format_build_id(char hex[2 * TK_PERF_BUILD_ID_SIZE + 1], struct tk_reader bytes);

/* The events for an MMAP or MMAP2 record, and for a COMM, FORK or EXIT one. NULL if it is damaged,
 * or memory runs out. */
struct tk_event *tk_side_event_of_map(struct tk_perf_record *record, uint64_t time_ns);
struct tk_event *tk_side_event_of_task(struct tk_perf_record *record, uint64_t time_ns);

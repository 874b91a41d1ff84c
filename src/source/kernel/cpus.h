/* The machine's CPUs, as perf events need to know them. Any thread. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#define TK_MOST_CORE_KINDS 3

/* One more than the highest CPU that is plugged in, whether online or not. It grows when a
 * hypervisor adds one. Those that are only "possible" do not count: there can be hundreds. */
int tk_cpu_count(void);

/* A hybrid CPU has a PMU for each kind of core, and a hardware event counts on only one of them.
 * This fills `each` with the event for the kind that `cpu` is of, or for every kind if that is -1,
 * and returns their number. For any other event or machine, it is the event itself. */
size_t tk_events_by_core_kind(const struct perf_event_attr *attr, int cpu,
                              struct perf_event_attr each[TK_MOST_CORE_KINDS]);

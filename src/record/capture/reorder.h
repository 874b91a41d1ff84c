/* Puts events in time order. Each CPU has a ring of its own, and a mapping must be known before the
 * samples that lie in it. It reads no clock. One thread at a time. */
#pragma once

#include "base/map.h"
#include "event/event.h"

/* Sorts the events, keeping the order of those with one time. Returns how many happened up to the
 * watermark, before which no more will come. 0 when memory runs out. */
size_t tk_reorder(struct tk_events *events, uint64_t watermark_ns);

/* Finds the processes that were born and ended within these sorted events, without a sample or a
 * child. Nothing needs their files. Gives each of their pids a value in `pids`. */
void tk_find_unsampled_processes(const struct tk_events *events, struct tk_map *pids);

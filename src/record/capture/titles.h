/* Notices the titles of sampled processes. The kernel does not tell when one is set, so it looks
 * again and again: often at first, and then a few times a second. One thread at a time. */
#pragma once

#include "base/map.h"
#include "event/event.h"

/* Zeroed, it keeps only the role of each title. */
struct tk_titles {
	bool keeps_all;
	struct tk_map processes;
};

void tk_titles_clear(struct tk_titles *titles);

/* Goes through the first `ready` events of a list in time order. Where a sample's process has a new
 * title, it adds a TITLE event from just before the sample to the end of the list. */
void tk_titles_observe(struct tk_titles *titles, struct tk_events *events, size_t ready);

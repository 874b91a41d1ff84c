/* With `--call-graph fp,defer`, a sample has a cookie in place of its user frames. Those come in a
 * record of their own, once the thread leaves the kernel. This joins the two. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "event/event.h"

/* Zeroed, it is empty. */
struct tk_deferred {
	struct tk_map by_thread; /* a struct tk_events, whose samples have one cookie */
	struct tk_events ready;
	size_t given; /* of those */
};

void tk_deferred_clear(struct tk_deferred *deferred);

/* Takes each event, in time order. A sample that waits for its frames has its cookie as its id, and
 * so has the one that brings them, which has no ticks. NULL says that no more will come. */
void tk_deferred_add(struct tk_deferred *deferred, struct tk_event *event);

/* The next event that is whole, for the caller to free; or NULL. */
struct tk_event *tk_deferred_next(struct tk_deferred *deferred);

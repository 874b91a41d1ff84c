/* A runtime can say that a thread waits for one of its locks only while the wait lasts. The hooks
 * of
 * --wakers also sample waits that have ended unseen by any poll. Such a wait is taken to be like
 * the last one that a poll found under the same innermost frames. One thread at a time. */
#pragma once

#include "runtime/runtime.h"

/* Zeroed, it is empty. */
struct tk_known_waits {
	struct tk_map ids; /* indexes plus 1, by a hash of the frames */
	TK_VEC(struct tk_wait) list;
};

/* Learns from a wait that a poll has explained, or fills in one that has ended. */
void tk_known_waits_apply(struct tk_known_waits *known, const struct tk_merged *merged,
                          struct tk_wait *wait);
void tk_known_waits_clear(struct tk_known_waits *known);

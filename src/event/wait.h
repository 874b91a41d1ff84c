/* What capture finds out about a wait. runtime/reasons.h refines it, once frames have names. */
#pragma once

#include <sys/types.h>

#include "event/watch.h"
#include "profile/waits.h"

/* Zeroed, it says nothing. */
struct tk_wait {
	enum tk_reason reason;
	bool has_ended;          /* so its runtime could not be asked */
	uint64_t lock_mem_addr;  /* of what is or may be a lock; or 0 */
	uint64_t futex_mem_addr; /* that it sleeps on, or 0 */
	char on[112];            /* a longer path keeps its end */
};

/* What a lock says of its holder. */
struct tk_holder {
	/* What a futex is guessed to be a part of, which counts only if its waiters' frames bear it
	 * out. NULL for a runtime's lock. */
	const char *lock_name;
	pid_t inner_tid;       /* in its own PID namespace; 0 if nobody holds it, or that is unknown */
	struct tk_watch watch; /* but for the thread's id; zeroed if the lock never names its holder */
};

void tk_wait_set(struct tk_wait *wait, enum tk_reason reason, const char *on);

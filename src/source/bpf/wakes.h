/* Turns the records of wakes.bpf.h into samples of waits, and their wakers. The poll still copies
 * the sleeps that it finds. Where it has, the wait gets that stack, which knows more about what was
 * waited for. One thread at a time. */
#pragma once

#include "source/kernel/kernel_names.h"
#include "source/source.h"

/* Zeroed but for the first two members, it is ready. */
struct tk_wakes {
	const struct tk_thread_poll *polling;
	struct tk_kernel_names names;
	struct tk_map roles; /* of kernel addresses */
};

void tk_wakes_clear(struct tk_wakes *wakes);

/* Takes the event, which was put together from a record with this start. */
void tk_wakes_take(struct tk_wakes *wakes, const struct tk_bpf_header *header,
                   struct tk_event *event, struct tk_events *events);

/* Sees to it that every thread in the scope is followed: those that are there at the start, and
 * those that the sampler does not come to by itself. One thread at a time. */
#pragma once

#include "record/capture/dispatch.h"

/* Starts as { dispatch, -1 }. */
struct tk_attach {
	struct tk_dispatch *dispatch;
	int last_id_fd;
	/* The ids that had been handed out at the last two looks. */
	pid_t last_id;
	pid_t id_before;
	bool has_lost_count;
	struct tk_map refused; /* from a pid to when its process began, plus 1 */
	size_t refusals;
	uint64_t next_review_ns;
};

void tk_attach_clear(struct tk_attach *attach);

/* Fails if a process that was asked for by name cannot be followed, or none at all can. Others that
 * cannot be get a warning. */
bool tk_attach_begin(struct tk_attach *attach, struct tk_error *err);

/* Follows newcomers. It is cheap when there are none. */
void tk_attach_review(struct tk_attach *attach);

/* The first stage: empties the sampler, puts events in time order, opens each newly mapped file,
 * and sees to it that every thread of the target is followed. One thread at a time. */
#pragma once

#include "base/map.h"
#include "process/modules.h"
#include "record/queue.h"
#include "sampler/sampler.h"

struct tk_drain {
	/* Borrowed, and set by the caller. */
	struct tk_sampler *sampler;
	struct tk_modules *modules;
	struct tk_queue *queue;

	struct tk_events pending;
	struct tk_map threads; /* those followed, from tid to pid */
	pid_t awaiting_exec;
	tk_pids strays; /* processes to look at afresh */
	uint64_t next_review_ns;
	uint64_t dropped_samples;
};

void tk_drain_clear(struct tk_drain *drain);

/* Follows a child that has yet to exec, and leaves out its samples until then. */
bool tk_drain_follow_launch(struct tk_drain *drain, pid_t pid, struct tk_error *err);

/* Follows running processes, and those of their descendants that we may. */
bool tk_drain_attach(struct tk_drain *drain, const tk_pids *pids, struct tk_error *err);

/* Passes on all that is known to be in order, or, if `last`, everything. */
void tk_drain_pump(struct tk_drain *drain, bool last);

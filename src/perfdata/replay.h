/* A perf.data file as a source of events, in time order but for samples whose frames were deferred.
 * A sample's `counter` is an index into the header's. One thread at a time. */
#pragma once

#include "event/event.h"
#include "perfdata/deferred.h"
#include "perfdata/file.h"

/* The kernel's own mappings have this. */
#define TK_PERF_KERNEL_PID (-1)

/* Zeroed, and with its file opened, it is ready. */
struct tk_perf_replay {
	struct tk_perf_file file;
	uint64_t lost_samples;
	uint64_t throttled;
	bool has_call_graphs;
	bool has_copied_stacks;
	bool has_unused_stacks; /* of another architecture, or in branch records */

	struct tk_deferred deferred;
	struct tk_events waiting;
	size_t waiting_bytes;
	size_t ready; /* the first so many are in order, and can be given out */
	size_t given;
	uint64_t latest_ns;
	uint64_t last_round_ns;
	uint64_t lost_records;
	bool has_ended;
};

void tk_perf_replay_clear(struct tk_perf_replay *replay);

/* The next event, for the caller to free; or NULL at the end. The file says if that was early. */
struct tk_event *tk_perf_replay_next(struct tk_perf_replay *replay);

/* The CPU that it was recorded on, or NULL if takibi has no table for that. From a pipe, it is
 * known once the first event has come. */
const struct tk_arch *tk_perf_replay_arch(const struct tk_perf_replay *replay);

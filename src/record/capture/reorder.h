/* Empties the sampler, puts events in time order, opens each newly mapped file, and keeps count of
 * the threads that are followed. One thread at a time. */
#pragma once

#include "process/modules.h"
#include "process/scope.h"
#include "record/capture/owners.h"
#include "record/queue.h"
#include "record/services.h"
#include "runtime/vms.h"
#include "source/poll/waits.h"
#include "source/sampler.h"
#include "source/thread_poll.h"

/* Zeroed but for the first members, it is ready. */
struct tk_reorder {
	/* Borrowed. */
	struct tk_sampler *sampler;
	struct tk_modules *modules;
	struct tk_queue *queue;
	const struct tk_scope *scope;
	struct tk_container_names *containers; /* NULL unless processes are labelled one by one */
	struct tk_services *services;          /* NULL unless they get services too */
	struct tk_thread_poll *polling;        /* NULL unless threads are polled */
	struct tk_waits *waits;                /* NULL unless time off the CPU is sampled */
	bool is_thrifty; /* so it takes no trouble over a process that came and went unsampled */

	struct tk_vms vms;
	struct tk_owners owners;
	struct tk_events pending;
	struct tk_map threads; /* those followed, from tid to pid */
	pid_t awaiting_exec;   /* its samples are left out until then */
	tk_pids strays;        /* processes that need a fresh look */
	uint64_t dropped_samples;
};

void tk_reorder_clear(struct tk_reorder *reorder);

static inline bool tk_reorder_follows(const struct tk_reorder *reorder, pid_t tid)
{
	return tk_map_get(&reorder->threads, (uint64_t)tid);
}

void tk_reorder_note_thread(struct tk_reorder *reorder, pid_t pid, pid_t tid);

/* Whether a mapping is waiting for the watermark. It may bring a runtime. */
bool tk_reorder_holds_mapping(const struct tk_reorder *reorder);

/* Collects, and passes on all that happened up to the watermark. */
void tk_reorder_pass_on(struct tk_reorder *reorder, uint64_t watermark_ns);

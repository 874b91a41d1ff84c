/* Takes events from the sources to the next stage. On the way it puts them in time order, opens
 * each newly mapped file, and keeps the table of threads and the runtimes up to date. It owns all
 * that the sources borrow. One thread at a time. */
#pragma once

#include "process/modules.h"
#include "process/scope.h"
#include "record/capture/owners.h"
#include "record/capture/sources.h"
#include "record/capture/titles.h"
#include "record/queue.h"
#include "record/services.h"
#include "source/sampler.h"

/* Zeroed but for the first members, it is ready for sources. */
struct tk_dispatch {
	/* Borrowed. */
	struct tk_modules *modules;
	struct tk_queue *queue;
	const struct tk_scope *scope;
	struct tk_container_names *containers; /* NULL unless processes are labelled one by one */
	struct tk_services *services;          /* NULL unless they get services too */
	const struct tk_sampler *sampler;      /* NULL while it is closed */
	bool takes_snapshots;
	bool has_tracepoints;
	bool is_thrifty; /* so it skips processes that came and went unsampled */

	struct tk_sources sources;
	struct tk_threads threads;
	struct tk_thread_poll polling; /* its period is 0 unless a source needs it */
	struct tk_proc_events proc_events;
	struct tk_vms vms;
	struct tk_watches watches;
	struct tk_owners owners;
	struct tk_titles titles;
	struct tk_events pending;
	pid_t awaiting_exec; /* its samples are left out until then */
	tk_pids strays;      /* processes that need a fresh look */
	uint64_t dropped_samples;
};

/* It can then be given other sources. */
void tk_dispatch_close(struct tk_dispatch *dispatch);

/* Whether the kernel sends side events, and follows all that a followed thread creates. */
static inline bool tk_dispatch_hears_kernel(const struct tk_dispatch *dispatch)
{
	return dispatch->sampler->side_events != TK_SIDE_EVENTS_FROM_PROC;
}

static inline bool tk_dispatch_follows(const struct tk_dispatch *dispatch, pid_t tid)
{
	return tk_threads_follow(&dispatch->threads, tid);
}

void tk_dispatch_note_thread(struct tk_dispatch *dispatch, pid_t pid, pid_t tid);

/* Whether a mapping is waiting for the watermark. It may bring a runtime. */
bool tk_dispatch_holds_mapping(const struct tk_dispatch *dispatch);

/* Collects, and passes on all that happened up to the watermark. */
void tk_dispatch_pass_on(struct tk_dispatch *dispatch, uint64_t watermark_ns);

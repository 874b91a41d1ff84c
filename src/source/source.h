/* A source is anything that produces events for a recording: a sampler's ticks, the kernel's side
 * events, time off the CPU. A recording has a list of them, and treats all alike. A source calls
 * only what its setup lends it, and never another source.
 *
 * All calls come from the capture thread. SIGCHLD must be blocked in the whole process. */
#pragma once

#include "runtime/vms.h"
#include "source/counter.h"
#include "source/proc_events.h"

/* One event to be sampled, and how. */
struct tk_sampling {
	struct tk_counter counter;
	bool skips_kernel;
	bool skips_user;
	uint64_t frequency_hz;
	uint64_t period;          /* in events; if not 0, it replaces the frequency */
	bool avoids_signal_stack; /* a handler must not run on a thread's alternate stack */
	/* If set, its samples are for the source of allocations, and it brings no metric. */
	const struct tk_alloc_options *alloc;
};

static inline uint64_t tk_sampling_period(const struct tk_sampling *sampling)
{
	return sampling->period ?: UINT64_C(1000000000) / sampling->frequency_hz;
}

/* All that it points at outlives the source. */
struct tk_source_setup {
	struct tk_sampling sampling;
	enum tk_mode mode;
	bool user_only;    /* the samples on the CPU that it is to go with leave out the kernel */
	bool wants_wakers; /* so the kernel counts the waits that end, and the poll only the rest */
	struct tk_thread_poll *polling;
	struct tk_watches *watches;
	struct tk_vms *vms;
	struct tk_proc_events *proc_events; /* NULL if the kernel sends side events */
	const struct tk_alloc_options *alloc;
	/* NULL, or the processes in which it is to take the place of the kernel's copies, and since
	 * when. */
	const struct tk_map *only_pids;
	const size_t *queued_bytes; /* of the events that wait to be unwound; to be read atomically */
};

/* A struct tk_metric, with text in place of ids. */
struct tk_source_metric {
	const char *name; /* NULL for none */
	const char *unit;
	enum tk_metric_kind kind;
	bool is_exact;
	uint64_t frequency_hz;
	uint64_t period;
};

/* What a source has missed since it was opened. */
struct tk_losses {
	uint64_t samples;
	uint64_t side_events;
	uint64_t throttled; /* how often the kernel paused sampling */
	uint64_t skipped;   /* ticks that others count for; see thinning.h */
};

/* The first member of each source's own struct. */
struct tk_source {
	/* Set as it opens. */
	struct tk_source_metric metric; /* that it brings to the recording */
	uint64_t poll_period_ns;        /* how often it needs the threads polled, or 0 */
	bool holds_target_up;           /* at each poll: see struct tk_schedule */
	bool user_only;                 /* it leaves out time in the kernel */
	/* Kept up to date by it. */
	struct tk_losses losses;
	bool is_unsteady;   /* much of the work could not be stopped at a fair moment */
	uint64_t unread_ns; /* it has yet to collect events from this time on; or 0 */
	/* Set by its owner. */
	const struct tk_source_ops *ops;
	uint32_t metric_id;   /* that its samples are given */
	size_t thread_offset; /* of its state in a thread's entry */
	/* For `collect`, if other threads make its events: later ones wait for the next call. All
	 * sources get the same moment, so that a thread's labels and samples stay in order. */
	uint64_t collect_until_ns;
};

/* What ends the capture thread's sleep for one source. */
struct tk_wakeup {
	int fd;               /* when it is readable; or -1 */
	uint64_t deadline_ns; /* or UINT64_MAX */
};

/* How that sleep ended. */
struct tk_waking_cause {
	bool is_readable;   /* the source's descriptor */
	bool has_timed_out; /* a timer of ours woke us */
	bool is_poll_due;
};

/* All but `open` and `close` may be NULL. Events are added in no particular order. */
struct tk_source_ops {
	size_t thread_size; /* of its state for each thread, which starts zeroed */
	struct tk_source *(*open)(const struct tk_source_setup *setup, struct tk_error *err);
	void (*close)(struct tk_source *source);
	/* For a thread that no followed one is known to have made. err->code is ESRCH if it has exited.
	 */
	bool (*follow)(struct tk_source *source, pid_t pid, pid_t tid, struct tk_error *err);
	void (*set_running)(struct tk_source *source, bool running);

	/* Each turn of the capture thread makes these calls, in this order. */
	struct tk_wakeup (*before_sleep)(struct tk_source *source);
	void (*after_sleep)(struct tk_source *source, struct tk_waking_cause cause);
	void (*after_poll)(struct tk_source *source, struct tk_events *events);
	void (*collect)(struct tk_source *source, struct tk_events *events);
	/* Sees the events of all sources in time order, and may change a sample's weight. False drops a
	 * sample. */
	bool (*observe)(struct tk_source *source, struct tk_event *event);

	/* Emits all that is under way up to that tick of the poll, so that a recording can end there.
	 * Later samples must not refer to earlier ones. */
	void (*cut)(struct tk_source *source, uint64_t tick, struct tk_events *events);
	/* For one that cannot look recipes up as it samples. A zeroed recipe withdraws the last. */
	void (*set_recipe)(struct tk_source *source, const struct tk_recipe_change *change,
	                   struct tk_events *events);
	/* What the followed threads have used, those that have exited too. It can be slow. */
	uint64_t (*cpu_time_ns)(struct tk_source *source);
	/* A new descriptor for struct tk_kernel_names, or -1. */
	int (*kernel_name_program)(struct tk_source *source);
};

/* A source that a recording is to have beside its sampler's. */
struct tk_source_choice {
	const struct tk_source_ops *ops;
	struct tk_sampling sampling;
};

static inline void *tk_source_thread(const struct tk_source *source, struct tk_followed *thread)
{
	return (char *)thread->of_sources + source->thread_offset;
}

/* The metric of a source that samples as its setup says. */
struct tk_source_metric tk_metric_of_sampling(const struct tk_source_setup *setup);

extern const struct tk_source_ops tk_source_side_events;
extern const struct tk_source_ops tk_source_waits;
extern const struct tk_source_ops tk_source_parked_threads;
extern const struct tk_source_ops tk_source_coroutines;
extern const struct tk_source_ops tk_source_lock_holders;

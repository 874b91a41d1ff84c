/* The sources of snapshots, behind one table. All calls for one sampler come from one thread.
 * SIGCHLD must be blocked in the whole process. */
#pragma once

#include "source/counter.h"
#include "source/thread_poll.h"

struct tk_sampling {
	struct tk_counter counter;
	uint64_t frequency_hz;
	uint64_t period; /* in events; if not 0, it replaces the frequency */
	bool skips_kernel;
	bool skips_user;
	bool avoids_signal_stack;   /* a handler must not run on a thread's alternate stack */
	struct tk_modules *modules; /* borrowed; set by the sampler's owner */
};

/* The first member of each sampler's own struct. */
struct tk_sampler {
	const struct tk_sampler_ops *ops;
	struct tk_vms *vms; /* borrowed; set by its owner */
	bool user_only;     /* time in the kernel is not sampled */
	bool is_unsteady;   /* much of the work could not be stopped at a fair moment */
	uint64_t lost_samples;
	uint64_t lost_side_events;
	uint64_t throttled; /* how often the kernel paused sampling */
};

struct tk_sampler_ops {
	const char *name;
	uint64_t default_frequency_hz;
	bool follows_recipes;
	unsigned periods_a_tick; /* if its samples on the CPU can wait to be collected; or 0 */
	struct tk_sampler *(*open)(const struct tk_sampling *sampling, struct tk_error *err);
	void (*close)(struct tk_sampler *sampler);
	/* err->code is ESRCH if the thread has exited. */
	bool (*follow)(struct tk_sampler *sampler, pid_t pid, pid_t tid, struct tk_error *err);
	void (*set_running)(struct tk_sampler *sampler, bool running);
	/* Returns when there is much to collect, wake_fd is readable, or the time is up. */
	void (*wait)(struct tk_sampler *sampler, int wake_fd, uint64_t timeout_ns);
	/* Adds what has happened, in no particular order. */
	void (*collect)(struct tk_sampler *sampler, struct tk_events *events);
	/* What the followed threads have used, those that have exited too. It can be slow. */
	uint64_t (*cpu_time_ns)(struct tk_sampler *sampler);
	/* A new descriptor for struct tk_kernel_names, or -1. May be NULL. */
	int (*kernel_name_program)(struct tk_sampler *sampler);
	/* For one that cannot look recipes up in `vms`. NULL withdraws it. May be NULL. */
	void (*set_recipe)(struct tk_sampler *sampler, pid_t pid, const struct tk_recipe *recipe);

	/* For one that must act at the very moment of a tick, before the threads are checked. May be
	 * NULL. */
	void (*begin_tick)(struct tk_sampler *sampler);
	/* These two are NULL unless it polls. It samples the threads that the poll has just checked,
	 */
	void (*tick)(struct tk_sampler *sampler, struct tk_thread_poll *polling,
	             struct tk_events *events);
	/* and adds the side events that are needed to understand a thread's stack now. */
	void (*refresh)(struct tk_sampler *sampler, struct tk_followed *thread,
	                struct tk_events *events);
};

/* Whether the kernel tells it of side events, and makes it follow all that its threads create. */
static inline bool tk_sampler_hears_events(const struct tk_sampler *sampler)
{
	return !sampler->ops->tick;
}

extern const struct tk_sampler_ops tk_sampler_bpf;
extern const struct tk_sampler_ops tk_sampler_perf;
extern const struct tk_sampler_ops tk_sampler_ptrace;

/* Best first, up to a NULL. */
extern const struct tk_sampler_ops *const tk_samplers[];

/* NULL if there is none, with the choices in err. */
const struct tk_sampler_ops *tk_sampler_named(const char *name, struct tk_error *err);

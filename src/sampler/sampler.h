/* The sources of snapshots, behind one table. A sampler follows the threads that it is given, and
 * all that they go on to create. One thread at a time. */
#pragma once

#include "sampler/counter.h"
#include "sampler/event.h"

struct tk_sampling {
	struct tk_counter counter;
	uint64_t frequency_hz;
	uint64_t period; /* in events; if not 0, it replaces the frequency */
};

/* The first member of each sampler's own struct. */
struct tk_sampler {
	const struct tk_sampler_ops *ops;
	bool user_only; /* time in the kernel is not sampled */
	uint64_t lost_samples;
	uint64_t lost_side_events;
	uint64_t throttled; /* how often the kernel paused sampling */
};

struct tk_sampler_ops {
	const char *name;
	struct tk_sampler *(*open)(const struct tk_sampling *sampling, struct tk_error *err);
	void (*close)(struct tk_sampler *sampler);
	/* Side events begin at once. err->code is ESRCH if the thread has exited. */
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
};

extern const struct tk_sampler_ops tk_sampler_bpf;
extern const struct tk_sampler_ops tk_sampler_perf;

/* Best first, up to a NULL. */
extern const struct tk_sampler_ops *const tk_samplers[];

/* NULL if there is none, with the choices in err. */
const struct tk_sampler_ops *tk_sampler_named(const char *name, struct tk_error *err);

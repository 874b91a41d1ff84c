/* A sampler is a way of interrupting threads, by the name that users know. It gives a recording one
 * source for each event that is sampled. Any thread. */
#pragma once

#include "source/source.h"

struct tk_sampler {
	const char *name;
	uint64_t default_frequency_hz;
	const struct tk_source_ops *source; /* NULL if only the further sources of a recording sample */
	/* If the kernel sends side events, it also follows all that a followed thread creates.
	 * Otherwise both come from /proc. Some sources must follow a thread before those events do,
	 * some after. */
	enum tk_side_events {
		TK_SIDE_EVENTS_FROM_PROC,
		TK_SIDE_EVENTS_FIRST,
		TK_SIDE_EVENTS_LAST,
	} side_events;
	bool reads_proc_rarely; /* the target's own time pays for that */
	bool follows_recipes;
	bool sees_wakers;
	bool has_probes;
	bool has_kernel_frames; /* if it may look there */
};

extern const struct tk_sampler tk_sampler_bpf;
extern const struct tk_sampler tk_sampler_perf;
extern const struct tk_sampler tk_sampler_ptrace;

/* Best first, up to a NULL. */
extern const struct tk_sampler *const tk_samplers[];

/* NULL if there is none, with the choices in err. */
const struct tk_sampler *tk_sampler_named(const char *name, struct tk_error *err);

/* Probes on the entries of a process's allocator, for --alloc-probes. Returns are never probed: a
 * probe there kills a program that throws or switches stacks. One thread at a time. */
#pragma once

#include "base/map.h"
#include "event/event.h"

struct bpf_program;

/* Zeroed but for the program, it is empty. */
struct tk_probes {
	struct bpf_program *program;
	TK_VEC(struct bpf_link *) links;
	TK_VEC(struct tk_probed {
		pid_t pid;
		struct tk_module *module; /* held */
	}) probed;
	struct tk_events warnings;
};

void tk_probes_clear(struct tk_probes *probes);

/* Events must come in time order. */
void tk_probes_observe(struct tk_probes *probes, const struct tk_event *event);

/* For the sample of a probe, whose weight is the size that was asked for. */
void tk_probes_weigh(struct tk_sample_event *sample, uint64_t interval, uint64_t seed);

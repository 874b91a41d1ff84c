/* The runtimes in the target's processes. A process can have several, as when a JVM embeds Ruby. It
 * learns of them from side events, and probes each until it can be read. One thread at a time. */
#pragma once

#include "event/event.h"
#include "runtime/runtime.h"

/* A runtime in one process, as capture knows it. */
struct tk_process_vm {
	struct tk_vm vm;
	struct tk_remote remote;
	uint64_t since_ns;
	uint64_t probed_ns;
	uint64_t
		first_exit_ns;  /* when its first thread was known to have exited before the others; or 0 */
	uint64_t misfit_ns; /* when a probe first found something wrong; or 0 */
	char *misfit;       /* what was still wrong a while later; or NULL */
	/* Its runtime's threads, as they were last listed. */
	TK_VEC(struct tk_vm_status) threads;
	uint64_t listed_ns;
	void *wait_state;           /* for its explain_wait() */
	struct tk_process_vm *next; /* in the same process */
};

struct tk_recipe_change {
	pid_t pid;
	const struct tk_runtime *runtime;
	struct tk_recipe recipe; /* zeroed, if the process has none any more */
};

/* Zeroed, it is empty. */
struct tk_vms {
	const char *blind_sampler;        /* the name of the sampler, if it cannot follow recipes */
	bool is_on_trial;                 /* that one may yet be passed over, so it is not blamed */
	const struct tk_map *seen_anyway; /* the pids that another samples in its place, or NULL */
	struct tk_map by_pid;             /* the first of each process */
	struct tk_map cache;
	void *copy_space;
	size_t starting_count;
	uint64_t next_sweep_ns;
	bool has_set_recipes;
	/* For the owner to take. */
	TK_VEC(struct tk_recipe_change) changes;
	struct tk_events warnings;
};

void tk_vms_clear(struct tk_vms *vms);

/* Events must come in time order, and mappings with their modules. A sample gets its VM. */
void tk_vms_observe(struct tk_vms *vms, struct tk_event *event);

/* To be called between collecting events and observing them. */
void tk_vms_read_epochs(struct tk_vms *vms);

/* One that has frames which only a recipe can get, or NULL. */
const struct tk_runtime *tk_vms_runtime_with_recipes(const struct tk_vms *vms);

/* Probes those that are still starting, less often as time goes by, and forgets those that have
 * ended. */
void tk_vms_probe(struct tk_vms *vms);

/* Warns of those that never came to fit. */
void tk_vms_finish(struct tk_vms *vms);

/* How long events may wait, so that what they point at is still there. UINT64_MAX for no limit.
 * meets_new_code says whether the last samples have been in functions that were not seen before. */
uint64_t tk_vms_patience_ns(const struct tk_vms *vms, bool meets_new_code);

/* The runtime of that process that has a recipe for its frames, or NULL. */
struct tk_process_vm *tk_vms_find(const struct tk_vms *vms, pid_t pid);
/* The one that is ready for copy_stacks(), or NULL. */
const struct tk_vm *tk_vms_find_for_stacks(struct tk_vms *vms, pid_t pid);
/* Whether a copy from that time lacks stacks that the process is now known to have. */
bool tk_vms_missed_stacks(const struct tk_vms *vms, pid_t pid, uint64_t time_ns);

/* That runtime in the process, in whatever state; or NULL. */
struct tk_process_vm *tk_vms_find_runtime(const struct tk_vms *vms, pid_t pid,
                                          const struct tk_runtime *runtime);
/* It probes one that is starting, if that is due. */
bool tk_vms_is_ready(struct tk_vms *vms, struct tk_process_vm *process_vm);

/* Asks each runtime of the process, as its explain_wait() describes. */
bool tk_vms_explain_wait(const struct tk_vms *vms, pid_t pid, struct tk_waiter waiter,
                         struct tk_wait *wait, struct tk_holder *holder);

/* Which of the target's processes hold a runtime. It learns that from side events, probes each
 * until it has a recipe, and hands the recipe to the sampler. One thread at a time. */
#pragma once

#include "event/event.h"
#include "runtime/ruby/follower.h"

struct tk_sampler;

/* A process with a runtime in it. */
struct tk_host {
	struct tk_resident resident;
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
};

/* Zeroed but for the sampler, it is empty. */
struct tk_residents {
	struct tk_sampler *sampler;
	struct tk_map hosts; /* by pid */
	struct tk_map lore;
	struct tk_follower *follower;
	size_t starting_count;
	uint64_t next_sweep_ns;
	bool has_set_recipes;
	bool is_on_trial;          /* the sampler may yet be passed over, so no recipe is made */
	struct tk_events warnings; /* for the owner to take */
};

void tk_residents_clear(struct tk_residents *residents);

/* Events must come in time order, and mappings with their modules. A sample gets its resident. */
void tk_residents_observe(struct tk_residents *residents, struct tk_event *event);

/* To be called between collecting events and observing them. */
void tk_residents_read_epochs(struct tk_residents *residents);

/* Whether any has frames that only a recipe can get. */
bool tk_residents_need_recipes(const struct tk_residents *residents);

/* Probes those that are still starting, less often as time goes by, and forgets those that have
 * ended. */
void tk_residents_probe(struct tk_residents *residents);

/* Warns of those that never came to fit. */
void tk_residents_finish(struct tk_residents *residents);

/* How long events may wait, so that what they point at is still there. UINT64_MAX for no limit. */
uint64_t tk_residents_patience_ns(const struct tk_residents *residents);

/* NULL unless the process has a recipe. */
struct tk_host *tk_residents_find(const struct tk_residents *residents, pid_t pid);

/* A copy of a waiting thread's frames stands for the whole wait. If a collection began before they
 * were named, some go without names, and a second copy then has them. */
struct tk_doubt {
	uint64_t copied_ns; /* 0 for no doubt */
	uint64_t gc_count;
};

struct tk_doubt tk_doubt_about(struct tk_span copy);
/* True, at most once, if there should be a second copy. */
bool tk_host_settle_doubt(const struct tk_host *host, struct tk_doubt *doubt);

/* Refreshes host->threads. */
void tk_host_list_threads(struct tk_host *host);

/* Copies a stopped thread's frames. The copy is empty on failure, and valid until the next. */
struct tk_span tk_residents_copy_stopped(struct tk_residents *residents, const struct tk_host *host,
                                         uint64_t thread_pointer);

/* The same for one that is asleep or parked. The status is zeroed if it is not the runtime's. */
struct tk_span tk_residents_copy_waiting(struct tk_residents *residents, const struct tk_host *host,
                                         const struct tk_vm_status *status);

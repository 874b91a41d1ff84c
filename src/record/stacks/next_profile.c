#include "record/stacks/next_profile.h"

#include "profile/labels.h"

/* What is known of addresses saves work in every recording, but some are never seen again. */
#define MOST_SITES_FOR_EACH_USED 8
#define SPARE_SITES 4096

static void carry_over_process(struct tk_process *process, struct tk_live_profile *next)
{
	process->program_row = 0;
	if (process->jit)
		tk_jit_next_profile(process->jit, next);
}

static void carry_over_task(struct tk_task *task, struct tk_profile *into,
                            const struct tk_profile *from)
{
	task->runtime_name = tk_profile_string(into, tk_profile_text(from, task->runtime_name));
	task->labels = tk_profile_copy_labels(into, from, task->labels);
	task->thread_row = 0;
	task->woken_ns = 0;
	task->kept.len = 0;
	task->last_stack.len = 0;
}

static void carry_over_labels(struct tk_map *labels, struct tk_live_profile *live,
                              struct tk_live_profile *next)
{
	const struct tk_profile *from = tk_live_profile_lock(live);
	struct tk_profile *into = tk_live_profile_lock(next);

	for (size_t i = 0; i < labels->cap; i++) {
		uint64_t *set = &labels->slots[i].value;

		*set = tk_profile_copy_labels(into, from, (uint32_t)*set);
	}
	if (into->failed)
		tk_map_clear(labels);
	tk_live_profile_unlock(next);
	tk_live_profile_unlock(live);
}

static size_t count_used_sites(const struct tk_locator *locator)
{
	size_t count = 0;

	for (size_t i = 0; i < locator->site_locations.len; i++)
		count += locator->site_locations.at[i] != 0;
	return count;
}

static void forget_sites(struct tk_stacker *stacker)
{
	struct tk_unwinder fresh = { 0 };

	if (!tk_unwinder_init(&fresh, tk_arch_host())) {
		tk_unwinder_clear(&fresh);
		return;
	}
	tk_unwinder_clear(&stacker->unwinder);
	stacker->unwinder = fresh;
	tk_known_waits_clear(&stacker->known_waits);
}

void tk_stacker_next_profile(struct tk_stacker *stacker)
{
	const struct tk_map *threads = &stacker->tasks.threads;
	struct tk_live_profile *live = stacker->live;
	struct tk_live_profile *next = live->next;

	tk_heaps_cut(&stacker->heaps, next);
	for (size_t i = 0; i < threads->cap; i++) {
		struct tk_task *task = tk_map_pointer(threads->slots[i].value);

		if (!task)
			continue;
		carry_over_process(task->process, next);
		const struct tk_profile *from = tk_live_profile_lock(live);
		carry_over_task(task, tk_live_profile_lock(next), from);
		tk_live_profile_unlock(next);
		tk_live_profile_unlock(live);
	}
	carry_over_labels(&stacker->labels, live, next);
	if (stacker->unwinder.sites.list.len >
	    SPARE_SITES + MOST_SITES_FOR_EACH_USED * count_used_sites(&stacker->locator))
		forget_sites(stacker);
	/* The binary that it last read may be freed from now on. */
	tk_code_use(&stacker->unwinder.sites.code, NULL);
	tk_locator_clear(&stacker->locator);
	stacker->locator = (struct tk_locator){ .live = next };
	stacker->live = next;
	stacker->start_ns = next->start_ns;
	live->phase = TK_LIVE_PROFILE_STACKED;
}

#include "record/stacks/next_profile.h"

#include "profile/labels.h"

/* What is known of addresses saves work in every recording, but some are never seen again. */
#define MOST_SITES 100000

static void turn_process(struct tk_process *process, struct tk_ledger *next)
{
	process->program_row = 0;
	if (process->jit)
		tk_jit_turn(process->jit, next);
}

static void turn_task(struct tk_task *task, struct tk_profile *into, const struct tk_profile *from)
{
	task->runtime_name = tk_profile_string(into, tk_profile_text(from, task->runtime_name));
	task->labels = tk_profile_copy_labels(into, from, task->labels);
	task->thread_row = 0;
	task->sleep = task->latest = (struct tk_scene){ 0 };
	task->last_stack.len = 0;
}

static void turn_labels(struct tk_map *labels, struct tk_ledger *ledger, struct tk_ledger *next)
{
	const struct tk_profile *from = tk_ledger_lock(ledger);
	struct tk_profile *into = tk_ledger_lock(next);

	for (size_t i = 0; i < labels->cap; i++) {
		uint64_t *set = &labels->slots[i].value;

		*set = tk_profile_copy_labels(into, from, (uint32_t)*set);
	}
	if (into->failed)
		tk_map_clear(labels);
	tk_ledger_unlock(next);
	tk_ledger_unlock(ledger);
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
}

void tk_stacker_turn(struct tk_stacker *stacker)
{
	const struct tk_map *threads = &stacker->tasks.threads;
	struct tk_ledger *ledger = stacker->ledger;
	struct tk_ledger *next = ledger->next;

	for (size_t i = 0; i < threads->cap; i++) {
		struct tk_task *task = tk_map_pointer(threads->slots[i].value);

		if (!task)
			continue;
		turn_process(task->process, next);
		const struct tk_profile *from = tk_ledger_lock(ledger);
		turn_task(task, tk_ledger_lock(next), from);
		tk_ledger_unlock(next);
		tk_ledger_unlock(ledger);
	}
	turn_labels(&stacker->labels, ledger, next);
	if (stacker->unwinder.sites.list.len > MOST_SITES)
		forget_sites(stacker);
	/* The binary that it last read may be freed from now on. */
	tk_code_use(&stacker->unwinder.sites.code, NULL);
	tk_locator_clear(&stacker->locator);
	stacker->locator = (struct tk_locator){ .ledger = next };
	stacker->ledger = next;
	stacker->start_ns = next->start_ns;
	ledger->phase = TK_LEDGER_STACKED;
}

/* The source for goroutines and asyncio's tasks while no thread runs them. A program can have a
 * million, so each poll looks at a few, spread evenly over the list from a random start, and each
 * stands for those that were skipped. All of a process's go under one made-up thread. */
#include "source/poll/coroutines.h"

#include "base/clock.h"

/* Each costs takibi about 25 microseconds, with its unwinding. */
#define LOOKS_A_SECOND 2000
#define FEWEST_LOOKS 4
/* A slow list is kept for this many times as long as it took to make. */
#define LISTING_PARTS 50

struct coroutines {
	struct tk_source base;
	struct tk_source_setup setup;
	struct tk_map processes; /* by pid */
	size_t process_count;    /* that had some at the last poll */
};

struct process {
	const struct tk_coroutine_ops *ops;
	uint64_t since_ns; /* of its VM */
	bool is_greeted;
	size_t count;
	uint64_t next_list_ns;
	void *state;
};

static const struct tk_coroutine_ops *const all[] = { &tk_goroutines, &tk_asyncio_tasks };

/* The parked threads of other runtimes count down from -1. */
static pid_t made_up_tid(pid_t pid)
{
	return INT32_MIN + pid;
}

static void forget(struct coroutines *source, uint64_t pid)
{
	tk_auto_free struct process *process = tk_map_get_pointer(&source->processes, pid);

	if (process && process->ops->clear)
		process->ops->clear(process->state);
	free(process ? process->state : NULL);
	tk_map_remove(&source->processes, pid);
}

/* NULL when memory runs out. */
static struct process *process_of(struct coroutines *source, const struct tk_coroutine_ops *ops,
                                  const struct tk_process_vm *process_vm)
{
	uint64_t pid = (uint64_t)process_vm->remote.pid;
	struct process *known = tk_map_get_pointer(&source->processes, pid);

	if (known && known->since_ns == process_vm->since_ns)
		return known;
	forget(source, pid);
	tk_auto_free struct process *process = malloc(sizeof(*process));
	tk_auto_free void *state = calloc(1, ops->state_size);
	if (!process || !state || !tk_map_put_pointer(&source->processes, pid, process))
		return NULL;
	*process = (struct process){ ops, process_vm->since_ns, .state = tk_move(state) };
	return tk_move(process);
}

static void sample_process(struct coroutines *source, const struct process *process,
                           const struct tk_process_vm *process_vm, struct tk_events *events)
{
	const struct tk_thread_poll *polling = source->setup.polling;
	pid_t pid = process_vm->remote.pid;
	uint64_t looks = LOOKS_A_SECOND * polling->period_ns / TK_SECOND / (source->process_count ?: 1);
	uint64_t stride = process->count / TK_MAX(looks, FEWEST_LOOKS) + 1;
	uint64_t step_ticks = polling->is_after_gap ? 1 : polling->step_ticks;

	for (uint64_t i = tk_random_from(polling->polled_ns) % stride; i < process->count;
	     i += stride) {
		struct tk_event *event =
			process->ops->look_at(process->state, source->setup.vms, process_vm, i);

		if (!event)
			continue;
		event->pid = pid;
		event->tid = made_up_tid(pid);
		event->time_ns = tk_now_ns();
		event->sample.ticks = (uint32_t)TK_MIN(stride * step_ticks, UINT32_MAX);
		event->sample.weight = event->sample.ticks * polling->period_ns;
		event->sample.duration_ns = step_ticks * polling->period_ns;
		event->sample.since_ns = polling->polled_ns - event->sample.duration_ns;
		source->base.losses.samples += tk_sample_has_snapshot(event) ? 0 : event->sample.ticks;
		tk_events_add(events, event);
	}
	if (polling->is_after_gap)
		source->base.losses.samples += process->count * (polling->step_ticks - 1);
}

static void greet(struct process *process, const struct tk_process_vm *process_vm,
                  struct tk_events *events)
{
	pid_t pid = process_vm->remote.pid;
	char text[1024];

	process->is_greeted = true;
	if (process_vm->vm.presence == TK_RUNTIME_READY) {
		tk_events_add(events, tk_event_new_named(TK_EVENT_NAME, pid, made_up_tid(pid), tk_now_ns(),
		                                         process->ops->name));
		return;
	}
	snprintf(text, sizeof(text), "no %s for %s: %s", process->ops->name,
	         process_vm->vm.module->path, process_vm->misfit);
	tk_events_add(events, tk_event_new_warning(text));
}

/* Returns whether it has any. A process has those of only one runtime sampled. */
static bool poll_process(struct coroutines *source, pid_t pid, struct tk_events *events)
{
	const struct tk_process_vm *process_vm = NULL;
	size_t i = 0;

	while (i < TK_COUNT(all) &&
	       !(process_vm = tk_vms_find_runtime(source->setup.vms, pid, all[i]->runtime)))
		i++;
	bool is_ready = process_vm && process_vm->vm.presence == TK_RUNTIME_READY;
	/* Others that do not fit are warned of with their frames. */
	bool is_misfit = process_vm && process_vm->misfit && process_vm->vm.runtime->is_linked_in;
	struct process *process = is_ready || is_misfit ? process_of(source, all[i], process_vm) : NULL;
	uint64_t now_ns = tk_now_ns();

	if (!process)
		return false;
	if (is_ready && now_ns >= process->next_list_ns) {
		uint64_t began_ns = tk_thread_cpu_ns();

		process->count = process->ops->list(process->state, process_vm);
		process->next_list_ns =
			now_ns + LISTING_PARTS * (process->count ? tk_thread_cpu_ns() - began_ns : 0);
	}
	if (!process->is_greeted && (process->count || !is_ready))
		greet(process, process_vm, events);
	sample_process(source, process, process_vm, events);
	return process->count;
}

static void after_poll(struct tk_source *base, struct tk_events *events)
{
	struct coroutines *source = (struct coroutines *)base;
	const struct tk_map *by_pid = &source->setup.vms->by_pid;
	size_t count = 0;

	for (size_t i = 0; i < by_pid->cap; i++)
		count +=
			by_pid->slots[i].value && poll_process(source, (pid_t)by_pid->slots[i].key, events);
	source->process_count = count;
}

/* The made-up thread ends with the process's first. */
static void collect(struct tk_source *base, struct tk_events *events)
{
	struct coroutines *source = (struct coroutines *)base;

	for (size_t i = 0; i < source->processes.cap;) {
		const struct tk_map_slot *slot = &source->processes.slots[i];
		const struct process *process = tk_map_pointer(slot->value);
		pid_t pid = (pid_t)slot->key;

		if (!process || tk_map_get(&source->setup.vms->by_pid, slot->key)) {
			i++;
			continue;
		}
		if (process->is_greeted)
			tk_events_add(events,
			              tk_event_new(TK_EVENT_EXIT, pid, made_up_tid(pid), tk_now_ns(), 0));
		/* It can move another into the same slot. */
		forget(source, slot->key);
	}
}

static struct tk_source *open_coroutines(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct coroutines *source = calloc(1, sizeof(*source));

	if (!source) {
		tk_fail_memory(err);
		return NULL;
	}
	source->base.poll_period_ns = tk_sampling_period(&setup->sampling);
	source->setup = *setup;
	return &source->base;
}

static void close_coroutines(struct tk_source *base)
{
	struct coroutines *source = (struct coroutines *)base;

	for (size_t i = 0; i < source->processes.cap; i++) {
		while (source->processes.slots[i].value)
			forget(source, source->processes.slots[i].key);
	}
	tk_map_clear(&source->processes);
	free(source);
}

const struct tk_source_ops tk_source_coroutines = {
	.open = open_coroutines,
	.close = close_coroutines,
	.after_poll = after_poll,
	.collect = collect,
};

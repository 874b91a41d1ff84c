/* The source for goroutines that no thread runs. A program can have a million, so each poll looks
 * at a few, spread evenly over the list from a random start, and each stands for those that were
 * skipped. All of a process's go under one made-up thread. */
#include "base/clock.h"
#include "event/stack_top.h"
#include "runtime/go/go.h"
#include "source/source.h"

/* Each costs takibi about 25 microseconds, with its unwinding. */
#define LOOKS_A_SECOND 2000
#define FEWEST_LOOKS 4
#define MOST_TRIES 3
#define MOST_STACK_BYTES (256 * TK_KIB)

struct goroutines {
	struct tk_source base;
	struct tk_source_setup setup;
	struct tk_map greeted; /* the start of each VM whose made-up thread has its name, by pid */
	size_t process_count;  /* at the last poll */
	uint8_t stack[MOST_STACK_BYTES];
};

/* The parked threads of other runtimes count down from -1. */
static pid_t made_up_tid(pid_t pid)
{
	return INT32_MIN + pid;
}

static struct tk_event *copy(struct goroutines *source, const struct tk_process_vm *process_vm,
                             const struct tk_goroutine *goroutine)
{
	uint64_t sp = goroutine->regs.at[tk_arch_host()->sp_reg];
	size_t len = TK_MIN(goroutine->stack_top_mem_addr - sp, sizeof(source->stack));
	struct tk_sample_room room = { .spans = 2, .stack_bytes = len + sizeof(goroutine->bytes) };
	struct tk_sample_builder builder;

	if (!tk_remote_read(&process_vm->remote, sp, source->stack, len) ||
	    !tk_go_is_still(&process_vm->vm, &process_vm->remote, goroutine) ||
	    !tk_sample_begin(&builder, &room, NULL, NULL))
		return NULL;
	tk_sample_add_memory(&builder, sp, source->stack, len);
	tk_sample_add_memory(&builder, goroutine->mem_addr, goroutine->bytes, sizeof(goroutine->bytes));
	struct tk_sample_event *sample = &builder.event->sample;
	sample->snapshot.regs = goroutine->regs;
	sample->snapshot.is_at_return = !goroutine->is_runnable;
	sample->snapshot.stack_is_cut = len == sizeof(source->stack);
	sample->snapshot.goroutine_mem_addr = goroutine->mem_addr;
	sample->state = goroutine->is_runnable ? TK_STATE_RUNNABLE : TK_STATE_BLOCKED;
	sample->wait = goroutine->wait;
	return builder.event;
}

/* NULL if it is not parked. One that is garbled, or never keeps still, is a lost sample. */
static struct tk_event *look_at(struct goroutines *source, const struct tk_process_vm *process_vm,
                                uint64_t slot_mem_addr)
{
	struct tk_goroutine goroutine = { tk_remote_word(&process_vm->remote, slot_mem_addr) };

	for (int tries = 0; tries < MOST_TRIES; tries++) {
		if (!tk_remote_read(&process_vm->remote, goroutine.mem_addr, goroutine.bytes,
		                    sizeof(goroutine.bytes)))
			break;
		enum tk_goroutine_look look = tk_go_inspect(&process_vm->vm, &goroutine);
		struct tk_event *event =
			look == TK_GOROUTINE_PARKED ? copy(source, process_vm, &goroutine) : NULL;

		if (event || look == TK_GOROUTINE_ELSEWHERE)
			return event;
	}
	/* It may just have exited. */
	if (!tk_go_list(&process_vm->vm, &process_vm->remote).len)
		return NULL;
	return tk_event_new_span(0, 0, TK_STATE_BLOCKED, tk_stack_of(0), 0, 0, 0);
}

static void sample_process(struct goroutines *source, const struct tk_process_vm *process_vm,
                           struct tk_events *events)
{
	const struct tk_thread_poll *polling = source->setup.polling;
	pid_t pid = process_vm->remote.pid;
	struct tk_span list = tk_go_list(&process_vm->vm, &process_vm->remote);
	uint64_t looks = LOOKS_A_SECOND * polling->period_ns / TK_SECOND / (source->process_count ?: 1);
	uint64_t stride = list.len / TK_MAX(looks, FEWEST_LOOKS) + 1;
	uint64_t step_ticks = polling->is_after_gap ? 1 : polling->step_ticks;

	for (uint64_t i = tk_random_from(polling->polled_ns) % stride; i < list.len; i += stride) {
		struct tk_event *event = look_at(source, process_vm, list.mem_addr + i * sizeof(uint64_t));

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
		source->base.losses.samples += list.len * (polling->step_ticks - 1);
}

static void greet(struct goroutines *source, const struct tk_process_vm *process_vm,
                  struct tk_events *events)
{
	pid_t pid = process_vm->remote.pid;
	char text[1024];

	if (tk_map_get(&source->greeted, (uint64_t)pid) == process_vm->since_ns)
		return;
	tk_map_put(&source->greeted, (uint64_t)pid, process_vm->since_ns);
	if (process_vm->vm.presence == TK_RUNTIME_READY) {
		tk_events_add(events, tk_event_new_named(TK_EVENT_NAME, pid, made_up_tid(pid), tk_now_ns(),
		                                         "goroutines"));
		return;
	}
	snprintf(text, sizeof(text), "no goroutines for %s: %s", process_vm->vm.module->path,
	         process_vm->misfit);
	tk_events_add(events, tk_event_new_warning(text));
}

static void after_poll(struct tk_source *base, struct tk_events *events)
{
	struct goroutines *source = (struct goroutines *)base;
	const struct tk_map *by_pid = &source->setup.vms->by_pid;
	size_t count = 0;

	for (size_t i = 0; i < by_pid->cap; i++) {
		for (const struct tk_process_vm *at = tk_map_pointer(by_pid->slots[i].value); at;
		     at = at->next) {
			bool is_ready = at->vm.presence == TK_RUNTIME_READY;

			if (at->vm.runtime != &tk_runtime_go || !(is_ready || at->misfit))
				continue;
			greet(source, at, events);
			if (is_ready)
				sample_process(source, at, events);
			count += is_ready;
		}
	}
	source->process_count = count;
}

/* The made-up thread ends with the process's first. */
static void collect(struct tk_source *base, struct tk_events *events)
{
	struct goroutines *source = (struct goroutines *)base;

	for (size_t i = 0; i < source->greeted.cap;) {
		const struct tk_map_slot *slot = &source->greeted.slots[i];
		pid_t pid = (pid_t)slot->key;

		if (!slot->value || tk_map_get(&source->setup.vms->by_pid, slot->key)) {
			i++;
			continue;
		}
		tk_events_add(events, tk_event_new(TK_EVENT_EXIT, pid, made_up_tid(pid), tk_now_ns(), 0));
		/* It can move another into the same slot. */
		tk_map_remove(&source->greeted, slot->key);
	}
}

static struct tk_source *open_goroutines(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct goroutines *source = calloc(1, sizeof(*source));

	if (!source) {
		tk_fail_memory(err);
		return NULL;
	}
	source->base.poll_period_ns = tk_sampling_period(&setup->sampling);
	source->setup = *setup;
	return &source->base;
}

static void close_goroutines(struct tk_source *base)
{
	tk_map_clear(&((struct goroutines *)base)->greeted);
	free(base);
}

const struct tk_source_ops tk_source_goroutines = {
	.open = open_goroutines,
	.close = close_goroutines,
	.after_poll = after_poll,
	.collect = collect,
};

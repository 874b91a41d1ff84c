/* The source for a runtime's threads that no thread of the kernel's carries while they wait, such
 * as Ruby's M:N threads. Each gets a negative tid, and its waits are emitted as sleeps are. */
#include "base/clock.h"
#include "runtime/vm_frames.h"
#include "source/source.h"
#include "source/stack_copy.h"

/* Each takes about ten microseconds, so with more threads than this some ticks are skipped. */
#define LOOKS_A_SECOND 3000
/* For processes that have shown no parked thread. */
#define SEARCH_INTERVAL_NS (50 * TK_MS)

struct parking {
	struct tk_source base;
	struct tk_vms *vms;
	const struct tk_thread_poll *polling;
	struct tk_map processes; /* by pid */
	pid_t last_tid;
	struct tk_buffer scratch;
};

struct parked_thread {
	pid_t tid;
	uint64_t snapshot_id;
	uint64_t print; /* of its frames; 0 while it is not parked */
	uint64_t since_ns;
	uint64_t since_tick;
	uint64_t seen_tick;
	struct tk_recopy recopy;
};

/* The parked threads of one process. */
struct parked_process {
	pid_t pid;
	uint64_t vm_mem_addr;
	uint64_t next_tick;
	struct tk_map threads; /* by the thread's address */
};

static void end_wait(const struct parking *parking, const struct parked_process *process,
                     struct parked_thread *parked, uint64_t tick, struct tk_events *events)
{
	uint64_t ticks = tick - TK_MIN(tick, parked->since_tick);

	if (parked->print && ticks && events)
		tk_events_add(events, tk_event_new_span(process->pid, parked->tid, TK_STATE_BLOCKED,
		                                        tk_stack_of(parked->snapshot_id), parked->since_ns,
		                                        ticks, parking->polling->period_ns));
	parked->print = 0;
}

/* Of those that were not seen at this tick. events may be NULL. */
static void end_unseen(const struct parking *parking, struct parked_process *process, uint64_t tick,
                       struct tk_events *events)
{
	tk_auto(tk_vec_clear) tk_mem_addrs gone = { 0 };

	for (size_t i = 0; i < process->threads.cap; i++) {
		const struct parked_thread *parked = tk_map_pointer(process->threads.slots[i].value);

		if (parked && parked->seen_tick != tick)
			(void)tk_vec_push(&gone, process->threads.slots[i].key);
	}
	for (size_t i = 0; i < gone.len; i++) {
		tk_auto_free struct parked_thread *parked =
			tk_map_get_pointer(&process->threads, gone.at[i]);

		end_wait(parking, process, parked, tick, events);
		if (events)
			tk_events_add(events,
			              tk_event_new(TK_EVENT_EXIT, process->pid, parked->tid, tk_now_ns(), 0));
		tk_map_remove(&process->threads, gone.at[i]);
	}
}

static void close_process(struct parking *parking, struct parked_process *process, uint64_t tick,
                          struct tk_events *events)
{
	for (size_t i = 0; i < process->threads.cap; i++) {
		struct parked_thread *parked = tk_map_pointer(process->threads.slots[i].value);

		if (parked)
			parked->seen_tick = tick - 1;
	}
	end_unseen(parking, process, tick, events);
	tk_map_clear(&process->threads);
	tk_map_remove(&parking->processes, (uint64_t)process->pid);
	free(process);
}

/* Those whose runtime has gone, or all. */
static void close_processes(struct parking *parking, bool all, uint64_t tick,
                            struct tk_events *events)
{
	for (size_t i = 0; i < parking->processes.cap;) {
		struct parked_process *process = tk_map_pointer(parking->processes.slots[i].value);
		const struct tk_process_vm *process_vm =
			process && !all ? tk_vms_find(parking->vms, process->pid) : NULL;

		/* A removal can move another into the same slot. */
		if (process && !(process_vm && process_vm->vm.recipe.vm_mem_addr == process->vm_mem_addr))
			close_process(parking, process, tick, events);
		else
			i++;
	}
}

static struct tk_source *open_parking(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct parking *parking = calloc(1, sizeof(*parking));

	if (!parking) {
		tk_fail_memory(err);
		return NULL;
	}
	parking->base.poll_period_ns = tk_sampling_period(&setup->sampling);
	parking->vms = setup->vms;
	parking->polling = setup->polling;
	return &parking->base;
}

static void close_parking(struct tk_source *source)
{
	struct parking *parking = (struct parking *)source;

	close_processes(parking, true, 0, NULL);
	tk_map_clear(&parking->processes);
	tk_buffer_clear(&parking->scratch);
	free(parking);
}

static void cut(struct tk_source *source, uint64_t tick, struct tk_events *events)
{
	close_processes((struct parking *)source, true, tick + 1, events);
}

/* Nothing shows whether a thread stayed parked while takibi was not looking, so that time is lost.
 */
static void skip_gap(struct parking *parking, struct tk_events *events)
{
	uint64_t period_ns = parking->polling->period_ns;
	uint64_t last_tick = parking->polling->tick - parking->polling->step_ticks;
	uint64_t ticks = parking->polling->step_ticks - 1;

	for (size_t i = 0; i < parking->processes.cap; i++) {
		const struct parked_process *process = tk_map_pointer(parking->processes.slots[i].value);

		for (size_t n = 0; process && n < process->threads.cap; n++) {
			struct parked_thread *parked = tk_map_pointer(process->threads.slots[n].value);

			if (!parked || !parked->print)
				continue;
			end_wait(parking, process, parked, last_tick + 1, events);
			tk_events_add(events, tk_event_new_span(process->pid, parked->tid, TK_STATE_BLOCKED,
			                                        tk_stack_of(0), tk_now_ns() - ticks * period_ns,
			                                        ticks, period_ns));
			parking->base.losses.samples += ticks;
		}
	}
}

static uint64_t print_of(struct tk_span copy)
{
	struct tk_vm_thread thread;

	memcpy(&thread, copy.bytes, sizeof(thread));
	return (tk_hash_bytes(copy.bytes + sizeof(thread), copy.len - sizeof(thread)) ^
	        (thread.name + (thread.flags & TK_VM_WAITS_FOR_LOCK))) |
	       UINT64_C(1) << 63;
}

/* False if it was taken up again meanwhile. */
static bool take_stack(struct parking *parking, const struct tk_process_vm *process_vm,
                       const struct tk_vm_status *status, struct parked_thread *parked,
                       struct tk_span copy, struct tk_events *events)
{
	const struct tk_runtime *runtime = process_vm->vm.runtime;
	struct tk_stack_hints hints = { .managed = copy };
	struct tk_regs regs = { 0 };
	struct tk_regs after = { 0 };
	struct tk_vm_status now;

	runtime->parked_regs(&process_vm->vm, &process_vm->remote, status, &regs);
	struct tk_event *event =
		tk_copy_stack(&parking->scratch, process_vm->remote.pid,
	                  process_vm->remote.other_tid ?: process_vm->remote.pid, &regs, &hints, NULL);
	runtime->parked_regs(&process_vm->vm, &process_vm->remote, status, &after);
	if (!event || !regs.known || memcmp(&regs, &after, sizeof(regs)) != 0 ||
	    !runtime->inspect_thread(&process_vm->vm, &process_vm->remote, status->thread_mem_addr,
	                             &now) ||
	    !now.is_parked) {
		free(event);
		return false;
	}
	event->tid = parked->tid;
	event->sample.ticks = 0;
	event->sample.forgets_id = parked->snapshot_id;
	parked->snapshot_id = event->sample.id = ++parking->polling->threads->last_snapshot_id;
	event->sample.state = TK_STATE_BLOCKED;
	tk_vms_explain_wait(parking->vms, event->pid, (struct tk_waiter){ 0, status->thread_mem_addr },
	                    &event->sample.wait, &(struct tk_holder){ 0 });
	tk_events_add(events, event);
	return true;
}

static void look_at(struct parking *parking, struct parked_process *process,
                    const struct tk_process_vm *process_vm, const struct tk_vm_status *status,
                    uint64_t tick, struct tk_events *events)
{
	struct parked_thread *parked = tk_map_get_pointer(&process->threads, status->thread_mem_addr);
	struct tk_span copy = status->is_parked ? tk_vms_copy_waiting(parking->vms, process_vm, status)
	                                        : (struct tk_span){ 0 };
	uint64_t print = copy.len > sizeof(struct tk_vm_thread) ? print_of(copy) : 0;

	if (!parked && print && (parked = calloc(1, sizeof(*parked)))) {
		parked->tid = --parking->last_tid;
		if (!tk_map_put_pointer(&process->threads, status->thread_mem_addr, parked))
			free(tk_move(parked));
	}
	if (!parked)
		return;
	parked->seen_tick = tick;
	bool is_still = print == parked->print;
	if (is_still && !(print && tk_recopy_is_due(process_vm, &parked->recopy)))
		return;
	end_wait(parking, process, parked, tick, events);
	if (print && take_stack(parking, process_vm, status, parked, copy, events))
		*parked =
			(struct parked_thread){ parked->tid,
			                        parked->snapshot_id,
			                        print,
			                        tk_now_ns(),
			                        tick,
			                        tick,
			                        is_still ? (struct tk_recopy){ 0 } : tk_recopy_after(copy) };
}

static struct parked_process *process_of(struct parking *parking,
                                         const struct tk_process_vm *process_vm)
{
	struct parked_process *process =
		tk_map_get_pointer(&parking->processes, (uint64_t)process_vm->remote.pid);

	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	*process = (struct parked_process){ process_vm->remote.pid, process_vm->vm.recipe.vm_mem_addr };
	if (!tk_map_put_pointer(&parking->processes, (uint64_t)process->pid, process))
		free(tk_move(process));
	return process;
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct parking *parking = (struct parking *)source;
	uint64_t tick = parking->polling->tick;
	const struct tk_map *by_pid = &parking->vms->by_pid;

	if (parking->polling->is_after_gap)
		skip_gap(parking, events);
	close_processes(parking, false, tick, events);
	for (size_t i = 0; i < by_pid->cap; i++) {
		struct tk_process_vm *process_vm =
			by_pid->slots[i].value ? tk_vms_find(parking->vms, (pid_t)by_pid->slots[i].key) : NULL;
		struct parked_process *process = process_vm && process_vm->vm.runtime->parked_regs
		                                     ? process_of(parking, process_vm)
		                                     : NULL;

		if (!process || tick < process->next_tick)
			continue;
		tk_process_vm_list_threads(process_vm);
		for (size_t n = 0; n < process_vm->threads.len; n++)
			look_at(parking, process, process_vm, &process_vm->threads.at[n], tick, events);
		end_unseen(parking, process, tick, events);
		uint64_t pause_ns = process_vm->threads.len * TK_SECOND / LOOKS_A_SECOND;
		if (!process->threads.len)
			pause_ns = TK_MAX(4 * pause_ns, SEARCH_INTERVAL_NS);
		process->next_tick = tick + 1 + pause_ns / parking->polling->period_ns;
	}
}

const struct tk_source_ops tk_source_parked_threads = {
	.open = open_parking,
	.close = close_parking,
	.after_poll = after_poll,
	.cut = cut,
};

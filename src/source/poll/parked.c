#include "source/poll/parked.h"

#include "base/clock.h"
#include "source/stack_copy.h"

/* Each takes about ten microseconds, so with more threads than this some ticks are skipped. */
#define LOOKS_A_SECOND 3000
/* For processes that have shown no parked thread. */
#define SEARCH_INTERVAL_NS (50 * TK_MS)

struct stay {
	pid_t tid;
	uint64_t print; /* of its frames; 0 while it is not parked */
	uint64_t since_ns;
	uint64_t since_tick;
	uint64_t seen_tick;
	struct tk_recopy recopy;
};

/* The parked threads of one process. */
struct lot {
	pid_t pid;
	uint64_t vm_mem_addr;
	uint64_t next_tick;
	struct tk_map stays; /* by the thread's address */
};

static void end_wait(const struct tk_parking *parking, const struct lot *lot, struct stay *stay,
                     uint64_t tick, struct tk_events *events)
{
	uint64_t ticks = tick - TK_MIN(tick, stay->since_tick);

	if (stay->print && ticks && events)
		tk_events_add(events, tk_event_new_wait(lot->pid, stay->tid, TK_STATE_BLOCKED,
		                                        stay->since_ns, ticks, parking->period_ns));
	stay->print = 0;
}

/* Of those that were not seen at this tick. events may be NULL. */
static void end_stays(const struct tk_parking *parking, struct lot *lot, uint64_t tick,
                      struct tk_events *events)
{
	tk_auto(tk_vec_clear) tk_mem_addrs gone = { 0 };

	for (size_t i = 0; i < lot->stays.cap; i++) {
		const struct stay *stay = tk_map_pointer(lot->stays.slots[i].value);

		if (stay && stay->seen_tick != tick)
			(void)tk_vec_push(&gone, lot->stays.slots[i].key);
	}
	for (size_t i = 0; i < gone.len; i++) {
		tk_auto_free struct stay *stay = tk_map_get_pointer(&lot->stays, gone.at[i]);

		end_wait(parking, lot, stay, tick, events);
		if (events)
			tk_events_add(events, tk_event_new(TK_EVENT_EXIT, lot->pid, stay->tid, tk_now_ns(), 0));
		tk_map_remove(&lot->stays, gone.at[i]);
	}
}

static void close_lot(struct tk_parking *parking, struct lot *lot, uint64_t tick,
                      struct tk_events *events)
{
	for (size_t i = 0; i < lot->stays.cap; i++) {
		struct stay *stay = tk_map_pointer(lot->stays.slots[i].value);

		if (stay)
			stay->seen_tick = tick - 1;
	}
	end_stays(parking, lot, tick, events);
	tk_map_clear(&lot->stays);
	tk_map_remove(&parking->lots, (uint64_t)lot->pid);
	free(lot);
}

/* Those whose runtime has gone, or all. */
static void close_lots(struct tk_parking *parking, bool all, uint64_t tick,
                       struct tk_events *events)
{
	for (size_t i = 0; i < parking->lots.cap;) {
		struct lot *lot = tk_map_pointer(parking->lots.slots[i].value);
		const struct tk_process_vm *process_vm =
			lot && !all ? tk_vms_find(parking->vms, lot->pid) : NULL;

		/* A removal can move another into the same slot. */
		if (lot && !(process_vm && process_vm->vm.recipe.vm_mem_addr == lot->vm_mem_addr))
			close_lot(parking, lot, tick, events);
		else
			i++;
	}
}

void tk_parking_clear(struct tk_parking *parking)
{
	close_lots(parking, true, 0, NULL);
	tk_map_clear(&parking->lots);
	tk_buffer_clear(&parking->scratch);
}

void tk_parking_finish(struct tk_parking *parking, uint64_t tick, struct tk_events *events)
{
	close_lots(parking, true, tick + 1, events);
}

void tk_parking_skip(struct tk_parking *parking, uint64_t last_tick, uint64_t tick,
                     struct tk_events *events)
{
	uint64_t ticks = tick - last_tick - 1;

	for (size_t i = 0; i < parking->lots.cap; i++) {
		const struct lot *lot = tk_map_pointer(parking->lots.slots[i].value);

		for (size_t n = 0; lot && n < lot->stays.cap; n++) {
			struct stay *stay = tk_map_pointer(lot->stays.slots[n].value);

			if (!stay || !stay->print)
				continue;
			end_wait(parking, lot, stay, last_tick + 1, events);
			struct tk_event *lost = tk_event_new_wait(lot->pid, stay->tid, TK_STATE_BLOCKED,
			                                          tk_now_ns() - ticks * parking->period_ns,
			                                          ticks, parking->period_ns);
			if (lost)
				lost->wait.stack = TK_WAIT_LOST;
			tk_events_add(events, lost);
			parking->lost_ticks += ticks;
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
static bool take_stack(struct tk_parking *parking, const struct tk_process_vm *process_vm,
                       const struct tk_vm_status *status, pid_t tid, struct tk_span copy,
                       struct tk_events *events)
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
	event->tid = tid;
	event->sample.state = TK_STATE_BLOCKED;
	tk_events_add(events, event);
	return true;
}

static void look_at(struct tk_parking *parking, struct lot *lot,
                    const struct tk_process_vm *process_vm, const struct tk_vm_status *status,
                    uint64_t tick, struct tk_events *events)
{
	struct stay *stay = tk_map_get_pointer(&lot->stays, status->thread_mem_addr);
	struct tk_span copy = status->is_parked ? tk_vms_copy_waiting(parking->vms, process_vm, status)
	                                        : (struct tk_span){ 0 };
	uint64_t print = copy.len > sizeof(struct tk_vm_thread) ? print_of(copy) : 0;

	if (!stay && print && (stay = calloc(1, sizeof(*stay)))) {
		stay->tid = --parking->last_tid;
		if (!tk_map_put_pointer(&lot->stays, status->thread_mem_addr, stay))
			free(tk_move(stay));
	}
	if (!stay)
		return;
	stay->seen_tick = tick;
	bool is_still = print == stay->print;
	if (is_still && !(print && tk_recopy_is_due(process_vm, &stay->recopy)))
		return;
	end_wait(parking, lot, stay, tick, events);
	if (print && take_stack(parking, process_vm, status, stay->tid, copy, events))
		*stay = (struct stay){
			stay->tid, print, tk_now_ns(),
			tick,      tick,  is_still ? (struct tk_recopy){ 0 } : tk_recopy_after(copy)
		};
}

static struct lot *lot_of(struct tk_parking *parking, const struct tk_process_vm *process_vm)
{
	struct lot *lot = tk_map_get_pointer(&parking->lots, (uint64_t)process_vm->remote.pid);

	if (lot || !(lot = calloc(1, sizeof(*lot))))
		return lot;
	*lot = (struct lot){ process_vm->remote.pid, process_vm->vm.recipe.vm_mem_addr };
	if (!tk_map_put_pointer(&parking->lots, (uint64_t)lot->pid, lot))
		free(tk_move(lot));
	return lot;
}

void tk_parking_tick(struct tk_parking *parking, uint64_t tick, struct tk_events *events)
{
	const struct tk_map *by_pid = &parking->vms->by_pid;

	close_lots(parking, false, tick, events);
	for (size_t i = 0; i < by_pid->cap; i++) {
		struct tk_process_vm *process_vm =
			by_pid->slots[i].value ? tk_vms_find(parking->vms, (pid_t)by_pid->slots[i].key) : NULL;
		struct lot *lot = process_vm ? lot_of(parking, process_vm) : NULL;

		if (!lot || tick < lot->next_tick)
			continue;
		tk_process_vm_list_threads(process_vm);
		for (size_t n = 0; n < process_vm->threads.len; n++)
			look_at(parking, lot, process_vm, &process_vm->threads.at[n], tick, events);
		end_stays(parking, lot, tick, events);
		uint64_t pause_ns = process_vm->threads.len * TK_SECOND / LOOKS_A_SECOND;
		if (!lot->stays.len)
			pause_ns = TK_MAX(4 * pause_ns, SEARCH_INTERVAL_NS);
		lot->next_tick = tick + 1 + pause_ns / parking->period_ns;
	}
}

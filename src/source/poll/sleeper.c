#include "source/poll/sleeper.h"

#include "base/clock.h"
#include "process/permissions.h"
#include "source/call_wait.h"
#include "source/registers.h"
#include "source/stack_copy.h"

#define MAX_TRIES 3
#define LISTING_REST_NS 200000

/* NULL without CAP_SYS_ADMIN. */
static const char *read_kernel_stack(struct tk_sleeper_copier *copier,
                                     const struct tk_followed *thread, char *text, size_t size)
{
	if (copier->kernel_stacks_are_hidden)
		return NULL;
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "stack");
	if (tk_reread(fd, text, size))
		return text;
	copier->kernel_stacks_are_hidden = errno == EACCES;
	return NULL;
}

/* A sleeper's thread pointer is out of reach, so it is known by its id or by the stack that it lies
 * on. */
static bool is_of(const struct tk_vm_status *status, const struct tk_sleeper *sleeper, uint64_t sp)
{
	return status->inner_tid
	           ? status->inner_tid == sleeper->inner_tid
	           : tk_vm_stack_has(status->stack_start_mem_addr, status->stack_size, sp);
}

static bool inspect(const struct tk_process_vm *process_vm, uint64_t thread_mem_addr,
                    const struct tk_sleeper *sleeper, uint64_t sp, struct tk_vm_status *status)
{
	return thread_mem_addr &&
	       process_vm->vm.runtime->inspect_thread(&process_vm->vm, &process_vm->remote,
	                                              thread_mem_addr, status) &&
	       is_of(status, sleeper, sp);
}

static bool look_in_list(const struct tk_process_vm *process_vm, const struct tk_sleeper *sleeper,
                         uint64_t sp, struct tk_vm_status *status)
{
	for (size_t i = 0; i < process_vm->threads.len; i++) {
		const struct tk_vm_status *listed = &process_vm->threads.at[i];

		if (is_of(listed, sleeper, sp) &&
		    inspect(process_vm, listed->thread_mem_addr, sleeper, sp, status))
			return true;
	}
	return false;
}

/* A list may be from before the thread first ran, so one that is missing from it is sought again.
 */
static bool look_in_newer_list(const struct tk_sleeper_copier *copier,
                               struct tk_process_vm *process_vm, struct tk_sleeper *sleeper,
                               uint64_t sp)
{
	/* Threads that are not the runtime's must not have a long list read again and again. */
	uint64_t rest_ns = sleeper->was_sought ? process_vm->threads.len * LISTING_REST_NS : 0;

	sleeper->was_sought = true;
	if (process_vm->listed_ns < sleeper->missed_ns &&
	    process_vm->listed_ns + rest_ns < copier->setup.polling->polled_ns)
		tk_process_vm_list_threads(process_vm);
	if (process_vm->listed_ns < sleeper->missed_ns)
		return false;
	struct tk_vm_status status;
	sleeper->missed_ns = 0;
	if (!look_in_list(process_vm, sleeper, sp, &status))
		return false;
	sleeper->status = status;
	return true;
}

static void find_in_runtime(const struct tk_sleeper_copier *copier,
                            struct tk_process_vm *process_vm, struct tk_sleeper *sleeper,
                            uint64_t sp)
{
	sleeper->missed_ns = 0;
	if (inspect(process_vm, sleeper->status.thread_mem_addr, sleeper, sp, &sleeper->status) ||
	    look_in_list(process_vm, sleeper, sp, &sleeper->status))
		return;
	sleeper->status = (struct tk_vm_status){ 0 };
	sleeper->missed_ns = tk_now_ns();
	look_in_newer_list(copier, process_vm, sleeper, sp);
}

/* Whether a thread that has slept on can now be copied better than it was. */
static bool has_better_copy(const struct tk_sleeper_copier *copier,
                            struct tk_process_vm *process_vm, struct tk_sleeper *sleeper)
{
	if (!process_vm || !sleeper->facts.point.sp)
		return false;
	return !sleeper->had_recipe ||
	       (sleeper->missed_ns &&
	        look_in_newer_list(copier, process_vm, sleeper, sleeper->facts.point.sp));
}

/* One sleep in the kernel can go from waiting for work to waiting for the runtime's lock. */
static bool has_changed_for_runtime(const struct tk_process_vm *process_vm,
                                    const struct tk_sleeper *sleeper)
{
	struct tk_vm_status now;

	return process_vm && sleeper->facts.point.sp &&
	       inspect(process_vm, sleeper->status.thread_mem_addr, sleeper, sleeper->facts.point.sp,
	               &now) &&
	       now.waits_for_lock != sleeper->status.waits_for_lock;
}

bool tk_sleeper_explain(const struct tk_source_setup *setup, const struct tk_followed *thread,
                        const struct tk_sleep_facts *facts, struct tk_wait *wait,
                        struct tk_holder *wanted)
{
	struct tk_holder holder = { 0 };
	struct tk_waiting_call call = { thread->pid, thread->tid, thread->stat.state, &facts->point };
	struct tk_waiter waiter = { thread->tid, facts->vm_thread_mem_addr, wanted };

	*wait = (struct tk_wait){ 0 };
	tk_explain_call(&call, wait);
	if ((wait->reason == TK_REASON_IDLE || wait->reason == TK_REASON_LOCK) &&
	    !tk_vms_explain_wait(setup->vms, thread->pid, waiter, wait, &holder))
		tk_find_futex_holder(&call, &holder);
	if (wanted)
		*wanted = holder;
	return holder.watch.lock_mem_addr;
}

static void explain(const struct tk_sleeper_copier *copier, const struct tk_followed *thread,
                    struct tk_sleeper *sleeper, const struct tk_sleep_point *point,
                    struct tk_wait *wait)
{
	struct tk_sleep_facts *facts = &sleeper->facts;

	*facts = (struct tk_sleep_facts){ *point, sleeper->status.thread_mem_addr };
	if (tk_sleeper_explain(&copier->setup, thread, facts, wait, NULL))
		facts->lock_mem_addr = wait->lock_mem_addr;
}

static struct tk_event *copy_sleeper(struct tk_sleeper_copier *copier, struct tk_followed *thread,
                                     struct tk_sleeper *sleeper, const struct tk_sleep_point *point)
{
	struct tk_stack_hints hints = { .first_stack_top_mem_addr = thread->stat.stack_top_mem_addr };
	struct tk_regs regs = { 0 };
	struct tk_process_vm *process_vm = tk_vms_find(copier->setup.vms, thread->pid);
	char text[4096];

	sleeper->had_recipe = process_vm;
	if (process_vm && point->pc) {
		sleeper->inner_tid = sleeper->inner_tid ?: tk_proc_inner_id(thread->tid);
		find_in_runtime(copier, process_vm, sleeper, point->sp);
		hints.thread_pointer = sleeper->status.thread_pointer;
		hints.managed = tk_vms_copy_waiting(copier->setup.vms, process_vm, &sleeper->status);
	}
	sleeper->recopy = sleeper->is_recopy ? (struct tk_recopy){ 0 } : tk_recopy_after(hints.managed);
	hints.vm = tk_vms_find_for_stacks(copier->setup.vms, thread->pid);
	if (point->pc)
		tk_read_sleep_point_regs(point, &regs);
	return tk_copy_stack(&copier->scratch, thread->pid, thread->tid, &regs, &hints,
	                     read_kernel_stack(copier, thread, text, sizeof(text)));
}

static bool same_sleep_point(const struct tk_sleep_point *a, const struct tk_sleep_point *b)
{
	return a->sp == b->sp && a->pc == b->pc;
}

static struct tk_event *copy_unreadable(struct tk_sleeper_copier *copier,
                                        struct tk_followed *thread, struct tk_sleeper *sleeper,
                                        int code, struct tk_events *events)
{
	struct tk_error why;

	sleeper->facts = (struct tk_sleep_facts){ 0 };
	struct tk_event *event = copy_sleeper(copier, thread, sleeper, &sleeper->facts.point);
	if (event)
		event->sample.snapshot.is_unreadable = true;
	if ((code == EPERM || code == EACCES) && !copier->has_warned) {
		tk_explain_trace_refusal(&why, tk_circumstances_of(thread->pid));
		tk_error_wrap(&why, "cannot read the stacks of sleeping threads");
		tk_events_add(events, tk_event_new_warning(why.message));
		copier->has_warned = true;
	}
	return event;
}

static uint64_t slices_now(const struct tk_sleeper_copier *copier, struct tk_followed *thread)
{
	struct tk_sched sched = { 0 };

	tk_read_sched(tk_thread_poll_open(thread, &thread->sched_fd, "schedstat"), &sched);
	tk_thread_poll_close_if_high(copier->setup.polling, &thread->sched_fd);
	return sched.slices;
}

/* A copy counts if the thread has not run meanwhile. It can wake, work and lie down in the same
 * place within one, so the place is checked only where the kernel has no count. */
static struct tk_event *copy_steadily(struct tk_sleeper_copier *copier, struct tk_followed *thread,
                                      struct tk_sleeper *sleeper, struct tk_events *events)
{
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "syscall");
	int code = fd < 0 ? errno : EAGAIN;
	struct tk_sleep_point after;

	for (int tries = 0; tries < MAX_TRIES && code == EAGAIN; tries++) {
		uint64_t slices = slices_now(copier, thread);
		struct tk_sleep_point before;

		if (!tk_read_sleep_point(fd, &before)) {
			code = errno;
			continue;
		}
		struct tk_event *event = copy_sleeper(copier, thread, sleeper, &before);
		if (event)
			explain(copier, thread, sleeper, &before, &event->sample.wait);
		if (slices ? slices == slices_now(copier, thread)
		           : tk_read_sleep_point(fd, &after) && same_sleep_point(&before, &after))
			return event;
		free(event);
	}
	if (code == EAGAIN || code == ESRCH || code == ENOENT)
		return NULL;
	return copy_unreadable(copier, thread, sleeper, code, events);
}

struct tk_event *tk_sleeper_copy(struct tk_sleeper_copier *copier, struct tk_followed *thread,
                                 struct tk_sleeper *sleeper, struct tk_events *events)
{
	if (copier->setup.proc_events)
		tk_proc_events_refresh(copier->setup.proc_events, thread, events);
	struct tk_event *event = copy_steadily(copier, thread, sleeper, events);

	sleeper->is_recopy = false;
	return event;
}

bool tk_sleeper_is_stale(const struct tk_sleeper_copier *copier, const struct tk_followed *thread,
                         struct tk_sleeper *sleeper)
{
	struct tk_process_vm *process_vm = tk_vms_find(copier->setup.vms, thread->pid);

	if (has_better_copy(copier, process_vm, sleeper) ||
	    has_changed_for_runtime(process_vm, sleeper))
		return true;
	return sleeper->is_recopy = process_vm && tk_recopy_is_due(process_vm, &sleeper->recopy);
}

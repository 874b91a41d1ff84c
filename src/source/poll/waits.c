#include "source/poll/waits.h"

#include "base/clock.h"
#include "process/permissions.h"
#include "source/arch/registers.h"
#include "source/stack_copy.h"

/* A sleep is written when it ends. After this long its start is too, in case we are killed. */
#define ANNOUNCE_AFTER_NS (400 * TK_MS)
#define MAX_TRIES 3
#define LISTING_REST_NS 200000
/* How stale the scheduler's count of a running thread's time can be. */
#define KERNEL_TICK_NS (10 * TK_MS)

void tk_waits_clear(struct tk_waits *waits)
{
	tk_buffer_clear(&waits->scratch);
}

/* Returns the event, which is NULL when memory runs out. */
static struct tk_event *new_wait(const struct tk_waits *waits, const struct tk_followed *thread,
                                 enum tk_state state, uint64_t since_ns, uint64_t ticks)
{
	return tk_event_new_wait(thread->pid, thread->tid, state, since_ns, ticks,
	                         waits->polling->period_ns);
}

/* Adds ticks that ended at the last poll. `stack` says whose they are. */
static void add_past(struct tk_waits *waits, const struct tk_followed *thread, enum tk_state state,
                     enum tk_wait_stack stack, uint64_t ticks, struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	uint64_t span_ns = TK_MIN(ticks, polling->tick) * polling->period_ns;

	if (!ticks)
		return;
	struct tk_event *event = new_wait(waits, thread, state, polling->polled_ns - span_ns, ticks);
	if (event)
		event->wait.stack = stack;
	tk_events_add(events, event);
	/* The samplers count the running time that they lose. */
	if (stack == TK_WAIT_LOST && state != TK_STATE_RUNNING)
		waits->lost_ticks += ticks;
}

static void end_sleep(const struct tk_waits *waits, struct tk_followed *thread, uint64_t more_ticks,
                      struct tk_events *events)
{
	struct tk_wait *wait = &thread->wait;

	if (wait->is_asleep && wait->ticks + more_ticks)
		tk_events_add(events, new_wait(waits, thread, TK_STATE_BLOCKED, wait->since_ns,
		                               wait->ticks + more_ticks));
	wait->is_asleep = false;
}

/* NULL without CAP_SYS_ADMIN. */
static const char *read_kernel_stack(struct tk_waits *waits, const struct tk_followed *thread,
                                     char *text, size_t size)
{
	if (waits->kernel_stacks_are_hidden)
		return NULL;
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "stack");
	if (tk_reread(fd, text, size))
		return text;
	waits->kernel_stacks_are_hidden = errno == EACCES;
	return NULL;
}

static bool inspect(const struct tk_process_vm *process_vm, uint64_t thread_mem_addr, uint64_t sp,
                    struct tk_vm_status *status)
{
	return thread_mem_addr &&
	       process_vm->vm.runtime->inspect_thread(&process_vm->vm, &process_vm->remote,
	                                              thread_mem_addr, status) &&
	       tk_vm_stack_has(status->stack_start_mem_addr, status->stack_size, sp);
}

static bool look_in_list(const struct tk_process_vm *process_vm, uint64_t sp,
                         struct tk_vm_status *status)
{
	for (size_t i = 0; i < process_vm->threads.len; i++) {
		const struct tk_vm_status *listed = &process_vm->threads.at[i];

		if (tk_vm_stack_has(listed->stack_start_mem_addr, listed->stack_size, sp) &&
		    inspect(process_vm, listed->thread_mem_addr, sp, status))
			return true;
	}
	return false;
}

/* A list may be from before the thread first ran, so one that is missing from it is sought again.
 */
static bool look_in_newer_list(const struct tk_waits *waits, struct tk_process_vm *process_vm,
                               struct tk_wait *wait, uint64_t sp)
{
	/* Threads that are not the runtime's must not have a long list read again and again. */
	uint64_t rest_ns = wait->was_sought ? process_vm->threads.len * LISTING_REST_NS : 0;

	wait->was_sought = true;
	if (process_vm->listed_ns < wait->missed_ns &&
	    process_vm->listed_ns + rest_ns < waits->polling->polled_ns)
		tk_process_vm_list_threads(process_vm);
	if (process_vm->listed_ns < wait->missed_ns)
		return false;
	struct tk_vm_status status;
	wait->missed_ns = 0;
	if (!look_in_list(process_vm, sp, &status))
		return false;
	wait->status = status;
	return true;
}

/* A sleeper's thread pointer is out of reach, so it is known by the stack that it lies on. */
static void find_in_runtime(const struct tk_waits *waits, struct tk_process_vm *process_vm,
                            struct tk_wait *wait, uint64_t sp)
{
	wait->missed_ns = 0;
	if (inspect(process_vm, wait->status.thread_mem_addr, sp, &wait->status) ||
	    look_in_list(process_vm, sp, &wait->status))
		return;
	wait->status = (struct tk_vm_status){ 0 };
	wait->missed_ns = tk_now_ns();
	look_in_newer_list(waits, process_vm, wait, sp);
}

/* Whether a thread that has slept on can now be copied better than it was. */
static bool has_better_copy(const struct tk_waits *waits, struct tk_process_vm *process_vm,
                            struct tk_wait *wait)
{
	if (!process_vm || !wait->sleep_point.sp)
		return false;
	return !wait->had_recipe ||
	       (wait->missed_ns && look_in_newer_list(waits, process_vm, wait, wait->sleep_point.sp));
}

/* One sleep in the kernel can go from waiting for work to waiting for the runtime's lock. */
static bool has_changed_for_runtime(const struct tk_process_vm *process_vm,
                                    const struct tk_wait *wait)
{
	struct tk_vm_status now;

	return process_vm && wait->sleep_point.sp &&
	       inspect(process_vm, wait->status.thread_mem_addr, wait->sleep_point.sp, &now) &&
	       now.waits_for_lock != wait->status.waits_for_lock;
}

static struct tk_event *copy_sleeper(struct tk_waits *waits, struct tk_followed *thread,
                                     const struct tk_sleep_point *sleep_point)
{
	struct tk_stack_hints hints = { .first_stack_top_mem_addr = thread->stat.stack_top_mem_addr };
	struct tk_regs regs = { 0 };
	struct tk_process_vm *process_vm = tk_vms_find(waits->sampler->vms, thread->pid);
	char text[4096];

	thread->wait.had_recipe = process_vm;
	if (process_vm && sleep_point->pc) {
		find_in_runtime(waits, process_vm, &thread->wait, sleep_point->sp);
		hints.managed = tk_vms_copy_waiting(waits->sampler->vms, process_vm, &thread->wait.status);
	}
	thread->wait.recopy = tk_recopy_after(hints.managed);
	if (sleep_point->pc)
		tk_read_sleep_point_regs(sleep_point, &regs);
	return tk_copy_stack(&waits->scratch, thread->pid, thread->tid, &regs, &hints,
	                     read_kernel_stack(waits, thread, text, sizeof(text)));
}

static bool same_sleep_point(const struct tk_sleep_point *a, const struct tk_sleep_point *b)
{
	return a->sp == b->sp && a->pc == b->pc;
}

static void add_sleeper(struct tk_event *event, struct tk_events *events)
{
	if (event)
		event->sample.state = TK_STATE_BLOCKED;
	tk_events_add(events, event);
}

static void add_unreadable(struct tk_waits *waits, struct tk_followed *thread, int code,
                           struct tk_events *events)
{
	struct tk_event *event = copy_sleeper(waits, thread, &(struct tk_sleep_point){ 0 });
	struct tk_error why;

	if (event)
		event->sample.snapshot.is_unreadable = true;
	add_sleeper(event, events);
	thread->wait.sleep_point = (struct tk_sleep_point){ 0 };
	if ((code == EPERM || code == EACCES) && !waits->has_warned) {
		tk_explain_trace_refusal(&why, tk_circumstances_of(thread->pid));
		tk_error_wrap(&why, "cannot read the stacks of sleeping threads");
		tk_events_add(events, tk_event_new_warning(why.message));
		waits->has_warned = true;
	}
}

static uint64_t slices_now(const struct tk_waits *waits, struct tk_followed *thread)
{
	struct tk_sched sched = { 0 };

	tk_read_sched(tk_thread_poll_open(thread, &thread->sched_fd, "schedstat"), &sched);
	tk_thread_poll_close_if_high(waits->polling, &thread->sched_fd);
	return sched.slices;
}

/* A copy counts if the thread has not run meanwhile. It can wake, work and lie down in the same
 * place within one, so the place is checked only where the kernel has no count. False if it woke
 * first. */
static bool take_stack(struct tk_waits *waits, struct tk_followed *thread, struct tk_events *events)
{
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "syscall");
	int code = fd < 0 ? errno : EAGAIN;
	struct tk_sleep_point after;

	if (waits->sampler->ops->refresh)
		waits->sampler->ops->refresh(waits->sampler, thread, events);
	for (int tries = 0; tries < MAX_TRIES && code == EAGAIN; tries++) {
		uint64_t slices = slices_now(waits, thread);
		struct tk_sleep_point before;

		if (!tk_read_sleep_point(fd, &before)) {
			code = errno;
			continue;
		}
		struct tk_event *event = copy_sleeper(waits, thread, &before);
		if (slices ? slices == slices_now(waits, thread)
		           : tk_read_sleep_point(fd, &after) && same_sleep_point(&before, &after)) {
			thread->wait.sleep_point = before;
			add_sleeper(event, events);
			return true;
		}
		free(event);
	}
	if (code == EAGAIN || code == ESRCH || code == ENOENT)
		return false;
	add_unreadable(waits, thread, code, events);
	return true;
}

/* Splits the time since the last check by the scheduler's counts: what it has not counted was
 * spent blocked. But it counts a wait for a CPU only when that ends, and some kernels never count
 * one for a cgroup's quota. So the time for which a runnable thread has not moved is kept apart. */
static void credit(const struct tk_waits *waits, struct tk_followed *thread, bool is_blocked)
{
	const struct tk_sched *gained = &thread->gained;
	struct tk_wait *wait = &thread->wait;
	int64_t step_ns = (int64_t)(thread->ticks * waits->polling->period_ns);
	int64_t counted_ns = (int64_t)(gained->run_ns + gained->delay_ns);

	if (!is_blocked && !wait->is_asleep && !counted_ns && !gained->slices) {
		wait->stalled_ns += (uint64_t)step_ns;
		return;
	}
	int64_t uncounted_ns = TK_MAX((int64_t)wait->stalled_ns - counted_ns, 0);
	wait->running.ns += (int64_t)gained->run_ns;
	wait->runnable.ns += (int64_t)gained->delay_ns + uncounted_ns;
	wait->blocked.ns += step_ns + (int64_t)wait->stalled_ns - counted_ns - uncounted_ns;
	wait->stalled_ns = 0;
}

/* Samples come a little after the time that they stand for, so they get one more check to come. */
static void account_for_running(struct tk_waits *waits, struct tk_followed *thread,
                                struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_wait *wait = &thread->wait;
	bool user_only = waits->sampler->user_only;
	uint64_t limit_ns = (user_only ? 1 : TK_MOST_HORIZONS_BEHIND) * polling->horizon_ns;
	bool is_behind = wait->running.ns > (int64_t)limit_ns;

	if (is_behind && wait->was_behind)
		add_past(waits, thread, TK_STATE_RUNNING, user_only ? TK_WAIT_IN_KERNEL : TK_WAIT_LOST,
		         tk_thread_poll_take_excess(polling, &wait->running, user_only ? limit_ns / 2 : 0),
		         events);
	wait->was_behind = is_behind && !wait->was_behind;
}

static void account_for_runnable(struct tk_waits *waits, struct tk_followed *thread,
                                 struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_balance *runnable = &thread->wait.runnable;

	/* Half a period ahead, so that a thread's total is rounded and not cut. */
	runnable->ns += (int64_t)polling->period_ns / 2;
	add_past(waits, thread, TK_STATE_RUNNABLE, polling->is_after_gap ? TK_WAIT_LOST : TK_WAIT_LAST,
	         tk_thread_poll_take_excess(polling, runnable, 0), events);
	runnable->ns -= (int64_t)polling->period_ns / 2;
}

/* Blocked time that no look has found. If the thread has not been seen to sleep lately, that is
 * time in which a hypervisor had its CPU. */
static void account_for_unseen(struct tk_waits *waits, struct tk_followed *thread,
                               struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_wait *wait = &thread->wait;

	if (polling->polled_ns - wait->blocked_ns > TK_SECOND + polling->horizon_ns)
		wait->runnable.ns +=
			(int64_t)(polling->period_ns *
		              tk_thread_poll_take_excess(polling, &wait->blocked,
		                                         KERNEL_TICK_NS + polling->period_ns));
	add_past(waits, thread, TK_STATE_BLOCKED, TK_WAIT_LOST,
	         tk_thread_poll_take_excess(polling, &wait->blocked,
	                                    TK_MOST_HORIZONS_BEHIND * polling->horizon_ns),
	         events);
}

/* No more samples will come to make up for those that were missed. What chance explains is left. */
static void settle(struct tk_waits *waits, struct tk_followed *thread, struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_wait *wait = &thread->wait;
	bool has_run_unseen = wait->running.ns > wait->blocked.ns;
	struct tk_balance *larger = has_run_unseen ? &wait->running : &wait->blocked;
	struct tk_balance both = { wait->running.ns + wait->blocked.ns };
	uint64_t ticks =
		tk_thread_poll_take_excess(polling, &both, KERNEL_TICK_NS + polling->period_ns);

	larger->ns -= (int64_t)(ticks * polling->period_ns);
	add_past(waits, thread, has_run_unseen ? TK_STATE_RUNNING : TK_STATE_BLOCKED,
	         has_run_unseen && waits->sampler->user_only ? TK_WAIT_IN_KERNEL : TK_WAIT_LOST, ticks,
	         events);
}

/* For a thread that has gone unchecked for longer than the horizon, and has moved meanwhile. Says
 * whose its blocked time is. */
static enum tk_wait_stack stack_for_unchecked(const struct tk_waits *waits,
                                              const struct tk_followed *thread, bool is_blocked)
{
	bool woke_once = thread->gained.slices <= 1;

	if (!thread->wait.is_asleep || thread->is_gone)
		return TK_WAIT_LOST;
	if (!is_blocked)
		return woke_once ? TK_WAIT_LAST : TK_WAIT_LOST;
	return woke_once || !waits->polling->is_after_gap ? TK_WAIT_IF_SAME : TK_WAIT_LOST;
}

/* `carried_ticks` are those of a sleep that goes on, but is copied anew. */
static bool begin_sleep(struct tk_waits *waits, struct tk_followed *thread, uint64_t look_ticks,
                        uint64_t carried_ticks, struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_wait *wait = &thread->wait;

	if (!take_stack(waits, thread, events)) {
		wait->blocked.ns += (int64_t)(carried_ticks * polling->period_ns);
		return false;
	}
	wait->is_asleep = true;
	wait->is_announced = false;
	wait->ticks =
		carried_ticks
			?: tk_thread_poll_weigh(polling, &wait->blocked, look_ticks * polling->period_ns);
	wait->since_ns =
		polling->polled_ns - (TK_MAX(carried_ticks, look_ticks) - 1) * polling->period_ns;
	return true;
}

/* For a thread that has not run since the last check, however long ago that was. */
static void sleep_on(struct tk_waits *waits, struct tk_followed *thread, struct tk_events *events)
{
	struct tk_wait *wait = &thread->wait;
	struct tk_process_vm *process_vm = tk_vms_find(waits->sampler->vms, thread->pid);
	bool is_still =
		!has_better_copy(waits, process_vm, wait) && !has_changed_for_runtime(process_vm, wait);

	if (is_still && !(process_vm && tk_recopy_is_due(process_vm, &wait->recopy))) {
		wait->ticks += thread->ticks;
		if (!wait->is_announced && waits->polling->polled_ns - wait->since_ns > ANNOUNCE_AFTER_NS) {
			tk_events_add(events, new_wait(waits, thread, TK_STATE_BLOCKED, wait->since_ns, 0));
			wait->is_announced = true;
		}
		return;
	}
	end_sleep(waits, thread, 0, events);
	begin_sleep(waits, thread, 1, thread->ticks, events);
	if (is_still)
		wait->recopy = (struct tk_recopy){ 0 };
}

static void account(struct tk_waits *waits, struct tk_followed *thread, struct tk_events *events)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_wait *wait = &thread->wait;
	bool is_blocked = !thread->is_gone && thread->stat.state != 'R';
	bool was_unchecked = thread->ticks * polling->period_ns > polling->horizon_ns;

	if (is_blocked)
		wait->blocked_ns = polling->polled_ns;
	if (is_blocked && !thread->gained.slices && (wait->is_asleep || !thread->gained.run_ns)) {
		if (wait->is_asleep)
			sleep_on(waits, thread, events);
		else
			begin_sleep(waits, thread, 1, thread->ticks, events);
		account_for_running(waits, thread, events);
		return;
	}
	/* It ended at some time since the last check. */
	if (thread->is_gone)
		thread->ticks /= 2;
	credit(waits, thread, is_blocked);
	enum tk_wait_stack stack = stack_for_unchecked(waits, thread, is_blocked);
	uint64_t unchecked_ticks = was_unchecked
	                               ? tk_thread_poll_take_excess(polling, &wait->blocked,
	                                                            is_blocked ? polling->period_ns : 0)
	                               : 0;

	end_sleep(waits, thread, stack == TK_WAIT_LAST ? unchecked_ticks : 0, events);
	account_for_running(waits, thread, events);
	account_for_runnable(waits, thread, events);
	if (is_blocked && !begin_sleep(waits, thread, was_unchecked ? 1 : thread->ticks, 0, events))
		stack = TK_WAIT_LOST;
	if (stack != TK_WAIT_LAST)
		add_past(waits, thread, TK_STATE_BLOCKED, stack, unchecked_ticks, events);
	account_for_unseen(waits, thread, events);
	if (thread->is_gone)
		settle(waits, thread, events);
}

void tk_waits_tick(struct tk_waits *waits, struct tk_events *events)
{
	for (size_t i = 0; i < waits->polling->checked.len; i++)
		account(waits, waits->polling->checked.at[i], events);
}

void tk_waits_weigh_running(struct tk_waits *waits, struct tk_event *sample)
{
	const struct tk_thread_poll *polling = waits->polling;
	struct tk_followed *thread = tk_thread_poll_find(polling, sample->tid);

	if (!thread || !thread->checked_tick)
		return;
	struct tk_balance *balance = &thread->wait.running;
	/* The balance says nothing of a backlog, nor of a thread that has only just stirred. */
	bool is_in_step = sample->time_ns + polling->horizon_ns > polling->polled_ns &&
	                  thread->checked_tick == polling->tick;

	thread->active_tick = polling->tick;
	/* Time in the kernel is not made up for by samples in user space. */
	if (!is_in_step || (waits->sampler->user_only && balance->ns > 0)) {
		balance->ns -= (int64_t)(sample->sample.ticks * polling->period_ns);
	} else {
		/* Its own time may not have been counted yet. */
		balance->ns += (int64_t)polling->period_ns / 2;
		sample->sample.ticks =
			tk_thread_poll_weigh(polling, balance, sample->sample.ticks * polling->period_ns);
		balance->ns -= (int64_t)polling->period_ns / 2;
	}
	sample->sample.weight = sample->sample.ticks * polling->period_ns;
}

void tk_waits_finish(struct tk_waits *waits, uint64_t tick, struct tk_events *events)
{
	for (size_t i = 0; i < waits->polling->all.len; i++) {
		struct tk_followed *thread = waits->polling->all.at[i];
		struct tk_wait *wait = &thread->wait;

		end_sleep(waits, thread, tick - TK_MIN(tick, thread->checked_tick), events);
		/* A wait for a CPU that has not ended is counted now, and taken off when it does. */
		uint64_t stalled_ticks = wait->stalled_ns / waits->polling->period_ns;
		add_past(waits, thread, TK_STATE_RUNNABLE, TK_WAIT_LAST, stalled_ticks, events);
		wait->runnable.ns -= (int64_t)wait->stalled_ns;
		settle(waits, thread, events);
	}
}

#include "sampler/waits.h"

#include "base/clock.h"
#include "sampler/arch/registers.h"
#include "sampler/refusal.h"
#include "sampler/stack_copy.h"

/* A sleep is written when it ends. After this long its start is too, in case we are killed. */
#define ANNOUNCE_AFTER_NS (400 * TK_MS)
#define MAX_TRIES 3
#define LISTING_REST_NS 200000

void tk_waits_clear(struct tk_waits *waits)
{
	tk_buffer_clear(&waits->scratch);
}

static void add_wait(const struct tk_waits *waits, const struct tk_watched *thread,
                     enum tk_state state, uint64_t since_ns, uint64_t ticks,
                     struct tk_events *events)
{
	tk_events_add(events, tk_event_new_wait(thread->pid, thread->tid, state, since_ns, ticks,
	                                        waits->roster->period_ns));
}

static void end_sleep(const struct tk_waits *waits, struct tk_watched *thread, uint64_t more_ticks,
                      struct tk_events *events)
{
	struct tk_wait *wait = &thread->wait;

	if (wait->is_asleep)
		add_wait(waits, thread, TK_STATE_BLOCKED, wait->since_ns, wait->ticks + more_ticks, events);
	wait->is_asleep = false;
}

/* NULL without CAP_SYS_ADMIN. */
static const char *read_kernel_stack(struct tk_waits *waits, const struct tk_watched *thread,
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

static bool inspect(const struct tk_host *host, uint64_t thread_mem_addr, uint64_t sp,
                    struct tk_vm_status *status)
{
	return thread_mem_addr &&
	       host->resident.runtime->inspect_thread(&host->resident, &host->remote, thread_mem_addr,
	                                              status) &&
	       tk_vm_stack_has(status->stack_start_mem_addr, status->stack_size, sp);
}

static bool look_in_list(const struct tk_host *host, uint64_t sp, struct tk_vm_status *status)
{
	for (size_t i = 0; i < host->threads.len; i++) {
		const struct tk_vm_status *listed = &host->threads.at[i];

		if (tk_vm_stack_has(listed->stack_start_mem_addr, listed->stack_size, sp) &&
		    inspect(host, listed->thread_mem_addr, sp, status))
			return true;
	}
	return false;
}

/* A list may be from before the thread first ran, so one that is missing from it is sought again.
 */
static bool look_in_newer_list(const struct tk_waits *waits, struct tk_host *host,
                               struct tk_wait *wait, uint64_t sp)
{
	/* Threads that are not the runtime's must not have a long list read again and again. */
	uint64_t rest_ns = wait->was_sought ? host->threads.len * LISTING_REST_NS : 0;

	wait->was_sought = true;
	if (host->listed_ns < wait->missed_ns && host->listed_ns + rest_ns < waits->roster->polled_ns)
		tk_host_list_threads(host);
	if (host->listed_ns < wait->missed_ns)
		return false;
	struct tk_vm_status status;
	wait->missed_ns = 0;
	if (!look_in_list(host, sp, &status))
		return false;
	wait->status = status;
	return true;
}

/* A sleeper's thread pointer is out of reach, so it is known by the stack that it lies on. */
static void find_in_runtime(const struct tk_waits *waits, struct tk_host *host,
                            struct tk_wait *wait, uint64_t sp)
{
	wait->missed_ns = 0;
	if (inspect(host, wait->status.thread_mem_addr, sp, &wait->status) ||
	    look_in_list(host, sp, &wait->status))
		return;
	wait->status = (struct tk_vm_status){ 0 };
	wait->missed_ns = tk_now_ns();
	look_in_newer_list(waits, host, wait, sp);
}

/* Whether a thread that has slept on can now be copied better than it was. */
static bool has_better_copy(const struct tk_waits *waits, struct tk_host *host,
                            struct tk_wait *wait)
{
	if (wait->was_restless)
		return true;
	if (!host || !wait->bed.sp)
		return false;
	return !wait->had_recipe ||
	       (wait->missed_ns && look_in_newer_list(waits, host, wait, wait->bed.sp));
}

/* One sleep in the kernel can go from waiting for work to waiting for the runtime's lock. */
static bool has_changed_for_runtime(const struct tk_host *host, const struct tk_wait *wait)
{
	struct tk_vm_status now;

	return host && wait->bed.sp &&
	       inspect(host, wait->status.thread_mem_addr, wait->bed.sp, &now) &&
	       now.waits_for_lock != wait->status.waits_for_lock;
}

static struct tk_event *copy_sleeper(struct tk_waits *waits, struct tk_watched *thread,
                                     const struct tk_bed *bed)
{
	struct tk_stack_hints hints = { .first_stack_top_mem_addr = thread->stat.stack_top_mem_addr };
	struct tk_regs regs = { 0 };
	struct tk_host *host = tk_residents_find(waits->sampler->residents, thread->pid);
	char text[4096];

	thread->wait.had_recipe = host;
	if (host && bed->pc) {
		find_in_runtime(waits, host, &thread->wait, bed->sp);
		hints.managed =
			tk_residents_copy_waiting(waits->sampler->residents, host, &thread->wait.status);
	}
	thread->wait.doubt = tk_doubt_about(hints.managed);
	if (bed->pc)
		tk_read_bed_regs(bed, &regs);
	return tk_copy_stack(&waits->scratch, thread->pid, thread->tid, &regs, &hints,
	                     read_kernel_stack(waits, thread, text, sizeof(text)));
}

static bool same_bed(const struct tk_bed *a, const struct tk_bed *b)
{
	return a->sp == b->sp && a->pc == b->pc;
}

static void add_sleeper(struct tk_event *event, struct tk_events *events)
{
	if (event)
		event->sample.state = TK_STATE_BLOCKED;
	tk_events_add(events, event);
}

static void add_unreadable(struct tk_waits *waits, struct tk_watched *thread, int code,
                           struct tk_events *events)
{
	struct tk_event *event = copy_sleeper(waits, thread, &(struct tk_bed){ 0 });
	struct tk_error why;

	if (event)
		event->sample.snapshot.is_unreadable = true;
	add_sleeper(event, events);
	thread->wait.bed = (struct tk_bed){ 0 };
	if ((code == EPERM || code == EACCES) && !waits->has_warned) {
		tk_explain_trace_refusal(&why, tk_circumstances_of(thread->pid));
		tk_error_wrap(&why, "cannot read the stacks of sleeping threads");
		tk_events_add(events, tk_event_new_warning(why.message));
		waits->has_warned = true;
	}
}

/* A copy counts if the thread lies in the same place after it as before. Sleeps of microseconds can
 * defeat that, and then the last stack stands if it ended in that place. */
static void take_stack(struct tk_waits *waits, struct tk_watched *thread, struct tk_events *events)
{
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "syscall");
	int code = fd < 0 ? errno : EAGAIN;
	struct tk_bed seen = thread->wait.bed;
	struct tk_bed after;

	thread->wait.was_restless = false;
	if (waits->sampler->ops->refresh)
		waits->sampler->ops->refresh(waits->sampler, thread, events);
	for (int tries = 0; tries < MAX_TRIES && code == EAGAIN; tries++) {
		struct tk_bed before;

		if (!tk_read_bed(fd, &before)) {
			code = errno;
			continue;
		}
		struct tk_event *event = copy_sleeper(waits, thread, &before);
		seen = before;
		if (tk_read_bed(fd, &after) && same_bed(&before, &after)) {
			thread->wait.bed = before;
			add_sleeper(event, events);
			return;
		}
		free(event);
	}
	thread->wait.was_restless = code == EAGAIN;
	if (code != EAGAIN || !seen.pc || !same_bed(&seen, &thread->wait.bed))
		add_unreadable(waits, thread, code, events);
}

static void account_for_delay(const struct tk_waits *waits, struct tk_watched *thread,
                              struct tk_events *events)
{
	uint64_t period_ns = waits->roster->period_ns;
	struct tk_wait *wait = &thread->wait;

	/* Half a period ahead, so that a thread's total is rounded and not cut. */
	wait->delay_ns += thread->gained.delay_ns;
	uint64_t ticks = (wait->delay_ns + period_ns / 2) / period_ns;
	if (!ticks)
		return;
	wait->delay_ns -= ticks * period_ns;
	add_wait(waits, thread, TK_STATE_RUNNABLE, waits->roster->polled_ns - ticks * period_ns, ticks,
	         events);
}

static void account(struct tk_waits *waits, struct tk_watched *thread, struct tk_events *events)
{
	uint64_t period_ns = waits->roster->period_ns;
	uint64_t now_ns = waits->roster->polled_ns;
	struct tk_wait *wait = &thread->wait;
	struct tk_host *host = tk_residents_find(waits->sampler->residents, thread->pid);
	bool is_blocked = !thread->is_gone && thread->stat.state != 'R';
	bool has_slept_on = wait->is_asleep && is_blocked && !thread->gained.slices;
	bool was_copied_poorly = has_slept_on && has_better_copy(waits, host, wait);
	bool is_still = has_slept_on && !was_copied_poorly && !has_changed_for_runtime(host, wait);

	if (is_still && !(host && tk_host_settle_doubt(host, &wait->doubt))) {
		wait->ticks += thread->ticks;
		if (!wait->is_announced && now_ns - wait->since_ns > ANNOUNCE_AFTER_NS) {
			add_wait(waits, thread, TK_STATE_BLOCKED, wait->since_ns, 0, events);
			wait->is_announced = true;
		}
		return;
	}
	/* Of the ticks at which nobody looked, it slept through those for which it wanted no CPU. */
	uint64_t busy = (thread->gained.run_ns + thread->gained.delay_ns) / period_ns;
	uint64_t unseen = thread->ticks - 1 - TK_MIN(busy, thread->ticks - 1);
	uint64_t for_old = !wait->is_asleep ? 0 : is_blocked || thread->is_gone ? unseen / 2 : unseen;

	if (was_copied_poorly)
		for_old = 0;
	end_sleep(waits, thread, for_old, events);
	account_for_delay(waits, thread, events);
	if (!is_blocked)
		return;
	take_stack(waits, thread, events);
	if (is_still)
		wait->doubt = (struct tk_doubt){ 0 };
	wait->is_asleep = true;
	wait->is_announced = false;
	wait->ticks = 1 + unseen - for_old;
	wait->since_ns = now_ns - (wait->ticks - 1) * period_ns;
}

void tk_waits_tick(struct tk_waits *waits, struct tk_events *events)
{
	for (size_t i = 0; i < waits->roster->checked.len; i++)
		account(waits, waits->roster->checked.at[i], events);
}

void tk_waits_finish(struct tk_waits *waits, uint64_t tick, struct tk_events *events)
{
	for (size_t i = 0; i < waits->roster->all.len; i++) {
		struct tk_watched *thread = waits->roster->all.at[i];

		end_sleep(waits, thread, tick - TK_MIN(tick, thread->checked_tick), events);
	}
}

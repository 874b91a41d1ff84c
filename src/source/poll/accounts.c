#include "source/poll/accounts.h"

#include "base/clock.h"

/* A sleep is emitted when it ends. After this long its start is too, in case we are killed. */
#define ANNOUNCE_AFTER_NS (400 * TK_MS)
/* How stale the scheduler's count of a running thread's time can be. */
#define KERNEL_TICK_NS (10 * TK_MS)
/* A rolling recording is cut this long after its sources, at most. A snapshot from in between may
 * be in the old recording, so nothing may refer to it. */
#define CUTTING_NS (5 * TK_MS)

/* What one call works on. */
struct check {
	struct tk_accounts *accounts;
	const struct tk_thread_poll *polling;
	struct tk_followed *thread;
	struct tk_account *account;
	struct tk_events *events;
};

static const struct tk_earlier_stack lost = { .otherwise = TK_STOP_LOST };

static struct tk_event *new_span(const struct check *c, enum tk_state state,
                                 struct tk_earlier_stack stack, uint64_t since_ns, uint64_t ticks)
{
	return tk_event_new_span(c->thread->pid, c->thread->tid, state, stack, since_ns, ticks,
	                         c->polling->period_ns);
}

/* Adds ticks that ended at the last poll. */
static void add_past(const struct check *c, enum tk_state state, struct tk_earlier_stack stack,
                     uint64_t ticks)
{
	uint64_t span_ns = TK_MIN(ticks, c->polling->tick) * c->polling->period_ns;

	if (!ticks || (state == TK_STATE_RUNNING && c->accounts->drops_running))
		return;
	tk_events_add(c->events, new_span(c, state, stack, c->polling->polled_ns - span_ns, ticks));
	/* The samplers count the running time that they lose. */
	if (!stack.id && state != TK_STATE_RUNNING)
		c->accounts->lost_ticks += ticks;
}

static uint64_t take_excess(const struct check *c, struct tk_balance *balance, uint64_t limit_ns)
{
	return tk_thread_poll_take_excess(c->polling, balance, limit_ns);
}

static void end_sleep(const struct check *c, uint64_t more_ticks)
{
	struct tk_account *account = c->account;
	bool is_counted = c->thread->resumed_ns > c->thread->copies[0].time_ns;

	if (account->is_asleep && !is_counted)
		c->thread->counted_ns = c->polling->polled_ns;
	if (account->is_asleep && !is_counted && account->ticks + more_ticks)
		tk_events_add(c->events, new_span(c, TK_STATE_BLOCKED, tk_stack_of(account->sleep_id),
		                                  account->since_ns, account->ticks + more_ticks));
	account->is_asleep = false;
}

/* `carried_ticks` are those of a sleep that goes on, but is copied anew. False if it woke first. */
static bool begin_sleep(const struct check *c, uint64_t look_ticks, uint64_t carried_ticks)
{
	const struct tk_thread_poll *polling = c->polling;
	struct tk_account *account = c->account;
	struct tk_event *copy = c->accounts->copy(c->accounts->context, c->thread, c->events);

	if (!copy) {
		account->blocked.ns +=
			c->accounts->has_wakers ? 0 : (int64_t)(carried_ticks * polling->period_ns);
		return false;
	}
	copy->sample.state = TK_STATE_BLOCKED;
	copy->sample.ticks = 0;
	copy->sample.forgets_id = account->earlier_sleep_id;
	account->earlier_sleep_id = account->sleep_id;
	account->sleep_id = copy->sample.id = ++polling->threads->last_snapshot_id;
	c->thread->copies[1] = c->thread->copies[0];
	c->thread->copies[0] = (struct tk_sleep_copy){ account->sleep_id, copy->time_ns };
	tk_events_add(c->events, copy);
	account->is_asleep = true;
	account->is_announced = false;
	account->ticks =
		carried_ticks
			?: c->accounts->has_wakers
			   ? 1
			   : tk_thread_poll_weigh(polling, &account->blocked, look_ticks * polling->period_ns);
	c->thread->copies[0].since_ns = account->since_ns =
		polling->polled_ns - (TK_MAX(carried_ticks, look_ticks) - 1) * polling->period_ns;
	return true;
}

/* For a thread that has not run since the last check, however long ago that was. */
static void sleep_on(const struct check *c)
{
	struct tk_account *account = c->account;

	if (!account->is_asleep || c->accounts->is_stale(c->accounts->context, c->thread)) {
		end_sleep(c, 0);
		begin_sleep(c, 1, c->thread->ticks);
		return;
	}
	account->ticks += c->thread->ticks;
	if (account->is_announced || c->polling->polled_ns - account->since_ns <= ANNOUNCE_AFTER_NS)
		return;
	struct tk_event *start =
		new_span(c, TK_STATE_BLOCKED, tk_stack_of(account->sleep_id), account->since_ns, 1);
	if (start)
		start->sample.is_unfinished = true;
	tk_events_add(c->events, start);
	account->is_announced = true;
}

/* Splits the time since the last check by the scheduler's counts: what it has not counted was
 * spent blocked. But it counts a wait for a CPU only when that ends, and some kernels never count
 * one for a cgroup's quota. So the time for which a runnable thread has not moved is kept apart. */
static void credit(const struct check *c, bool is_blocked)
{
	const struct tk_sched *gained = &c->thread->gained;
	struct tk_account *account = c->account;
	int64_t step_ns = (int64_t)(c->thread->ticks * c->polling->period_ns);
	int64_t counted_ns = (int64_t)(gained->run_ns + gained->delay_ns);

	if (!is_blocked && !account->is_asleep && !counted_ns && !gained->slices) {
		account->stalled_ns += (uint64_t)step_ns;
		return;
	}
	int64_t uncounted_ns = TK_MAX((int64_t)account->stalled_ns - counted_ns, 0);
	account->running.ns += (int64_t)gained->run_ns;
	account->runnable.ns += (int64_t)gained->delay_ns + uncounted_ns;
	account->blocked.ns += step_ns + (int64_t)account->stalled_ns - counted_ns - uncounted_ns;
	account->stalled_ns = 0;
}

static struct tk_earlier_stack unseen_running(const struct check *c)
{
	return c->accounts->user_only ? (struct tk_earlier_stack){ .otherwise = TK_STOP_IN_KERNEL }
	                              : lost;
}

/* Samples come a little after the time that they stand for, so they get one more check to come. */
static void account_for_running(const struct check *c)
{
	struct tk_account *account = c->account;
	bool user_only = c->accounts->user_only;
	uint64_t limit_ns = (user_only ? 1 : TK_MOST_HORIZONS_BEHIND) * c->polling->horizon_ns;
	bool is_behind = account->running.ns > (int64_t)limit_ns;

	if (is_behind && account->was_behind)
		add_past(c, TK_STATE_RUNNING, unseen_running(c),
		         take_excess(c, &account->running, user_only ? limit_ns / 2 : 0));
	account->was_behind = is_behind && !account->was_behind;
}

/* Until the thread has been seen with any stack, the time is kept for the first. */
static void account_for_runnable(const struct check *c, bool is_last)
{
	struct tk_account *account = c->account;
	int64_t half_period_ns = (int64_t)c->polling->period_ns / 2;

	if (!account->last_id && !is_last && !c->polling->is_after_gap)
		return;
	/* Half a period ahead, so that a thread's total is rounded and not cut. */
	account->runnable.ns += half_period_ns;
	add_past(c, TK_STATE_RUNNABLE, c->polling->is_after_gap ? lost : tk_stack_of(account->last_id),
	         take_excess(c, &account->runnable, 0));
	account->runnable.ns -= half_period_ns;
}

/* Blocked time that no look has found. If the thread has not been seen to sleep lately, that is
 * time in which a hypervisor had its CPU. */
static void account_for_unseen(const struct check *c)
{
	const struct tk_thread_poll *polling = c->polling;
	struct tk_account *account = c->account;

	if (polling->polled_ns - account->blocked_ns > TK_SECOND + polling->horizon_ns)
		account->runnable.ns +=
			(int64_t)(polling->period_ns *
		              take_excess(c, &account->blocked, KERNEL_TICK_NS + polling->period_ns));
	add_past(c, TK_STATE_BLOCKED, lost,
	         take_excess(c, &account->blocked, TK_MOST_HORIZONS_BEHIND * polling->horizon_ns));
}

/* No more samples will come to make up for those that were missed. What chance explains is left. */
static void settle(const struct check *c)
{
	struct tk_account *account = c->account;
	bool has_run_unseen = account->running.ns > account->blocked.ns;
	struct tk_balance *larger = has_run_unseen ? &account->running : &account->blocked;
	struct tk_balance both = { account->running.ns + account->blocked.ns };
	uint64_t ticks = take_excess(c, &both, KERNEL_TICK_NS + c->polling->period_ns);

	larger->ns -= (int64_t)(ticks * c->polling->period_ns);
	add_past(c, has_run_unseen ? TK_STATE_RUNNING : TK_STATE_BLOCKED,
	         has_run_unseen ? unseen_running(c) : lost, ticks);
	/* A wait for a CPU that has not ended is counted now, and taken off when it does. */
	account->runnable.ns += (int64_t)account->stalled_ns;
	account_for_runnable(c, true);
	account->runnable.ns -= (int64_t)account->stalled_ns;
}

/* A thread that has gone unchecked for longer than the horizon, and has moved meanwhile, spent its
 * blocked time in its old sleep if it woke only once and is still awake. If it sleeps again, that
 * time has a stack only if both sleeps have the same. */
static void move_on(const struct check *c, bool is_blocked)
{
	const struct tk_followed *thread = c->thread;
	struct tk_account *account = c->account;
	bool was_unchecked = thread->ticks * c->polling->period_ns > c->polling->horizon_ns;
	bool slept = account->is_asleep && !thread->is_gone;
	bool woke_once = slept && thread->gained.slices <= 1;
	uint64_t unchecked_ticks =
		was_unchecked ? take_excess(c, &account->blocked, is_blocked ? c->polling->period_ns : 0)
					  : 0;
	uint64_t old_ticks = woke_once && !is_blocked ? unchecked_ticks : 0;
	struct tk_earlier_stack stack = lost;

	end_sleep(c, old_ticks);
	account_for_runnable(c, false);
	if (is_blocked && begin_sleep(c, was_unchecked ? 1 : thread->ticks, 0) &&
	    (woke_once || (slept && !c->polling->is_after_gap)))
		stack =
			(struct tk_earlier_stack){ account->sleep_id, account->earlier_sleep_id, TK_STOP_LOST };
	add_past(c, TK_STATE_BLOCKED, stack, unchecked_ticks - old_ticks);
	account_for_unseen(c);
}

void tk_account_check(struct tk_accounts *accounts, struct tk_followed *thread,
                      struct tk_account *account, struct tk_events *events)
{
	struct check c = { accounts, accounts->polling, thread, account, events };
	bool is_blocked = !thread->is_gone && thread->stat.state != 'R';

	if (is_blocked)
		account->blocked_ns = c.polling->polled_ns;
	/* It ended at some time since the last check. */
	if (thread->is_gone)
		thread->ticks /= 2;
	if (is_blocked && !thread->gained.slices && (account->is_asleep || !thread->gained.run_ns)) {
		sleep_on(&c);
	} else if (accounts->has_wakers) {
		account->running.ns += (int64_t)thread->gained.run_ns;
		account->is_asleep = false;
		if (is_blocked)
			begin_sleep(&c, 1, 0);
	} else {
		credit(&c, is_blocked);
		move_on(&c, is_blocked);
	}
	account_for_running(&c);
	if (thread->is_gone)
		settle(&c);
}

static void weigh_running(const struct tk_accounts *accounts, struct tk_followed *thread,
                          struct tk_balance *balance, struct tk_event *sample)
{
	const struct tk_thread_poll *polling = accounts->polling;
	uint64_t due_ns = sample->sample.ticks * polling->period_ns;
	/* The balance says nothing of a backlog, nor of a thread that has only just stirred. */
	bool is_in_step = sample->time_ns + polling->horizon_ns > polling->polled_ns &&
	                  thread->checked_tick == polling->tick && !thread->is_gone;

	thread->active_tick = polling->tick;
	/* Time in the kernel is not made up for by samples in user space. */
	if (!is_in_step || (accounts->user_only && balance->ns > 0)) {
		balance->ns -= (int64_t)due_ns;
	} else {
		/* Its own time may not have been counted yet. */
		balance->ns += (int64_t)polling->period_ns / 2;
		sample->sample.ticks = tk_thread_poll_weigh(polling, balance, due_ns);
		balance->ns -= (int64_t)polling->period_ns / 2;
	}
	sample->sample.weight = sample->sample.ticks * polling->period_ns;
}

void tk_account_observe(struct tk_accounts *accounts, struct tk_followed *thread,
                        struct tk_account *account, struct tk_event *sample)
{
	if (!tk_sample_has_snapshot(sample)) {
		/* The snapshot that it was emitted with may have been forgotten since, for a later one. */
		if (sample->sample.state == TK_STATE_RUNNABLE && sample->sample.earlier.id &&
		    !accounts->has_wakers && account->last_id)
			sample->sample.earlier.id = account->last_id;
		return;
	}
	if (sample->sample.state == TK_STATE_RUNNING) {
		if (thread->checked_tick)
			weigh_running(accounts, thread, &account->running, sample);
		sample->sample.forgets_id = account->run_id;
		account->run_id = sample->sample.id =
			sample->sample.id ?: ++accounts->polling->threads->last_snapshot_id;
	}
	if (!accounts->cut_ns || sample->time_ns > accounts->cut_ns + CUTTING_NS)
		account->last_id = sample->sample.id;
}

void tk_account_cut(struct tk_accounts *accounts, struct tk_followed *thread,
                    struct tk_account *account, uint64_t tick, struct tk_events *events)
{
	struct check c = { accounts, accounts->polling, thread, account, events };

	if (account->is_asleep) {
		end_sleep(&c, tick - TK_MIN(tick, thread->checked_tick));
		thread->checked_tick = TK_MAX(thread->checked_tick, tick);
	}
	settle(&c);
	account->last_id = 0;
	memset(thread->copies, 0, sizeof(thread->copies));
}

#include "source/thread_poll.h"

#include <sys/resource.h>

#include "base/clock.h"

#define DORMANT_AFTER_NS (200 * TK_MS)
/* Each check takes some microseconds, so this is 1% to 2% of a core. */
#define DORMANT_CHECKS_A_SECOND 2000
/* A thread that was woken, and waits for a CPU, shows only in the costlier stat file. */
#define MOST_THREADS_TO_CHECK_IN_FULL 64
#define SHORTEST_HORIZON_NS (50 * TK_MS)
#define STEPS_IN_HORIZON 4
#define STEPS_IN_MEAN 64

void tk_thread_poll_clear(struct tk_thread_poll *polling)
{
	tk_vec_clear(&polling->checked);
}

int tk_thread_poll_open(const struct tk_followed *thread, int *fd, const char *name)
{
	if (*fd < 0)
		*fd = tk_thread_open(thread->pid, thread->tid, name);
	return *fd;
}

void tk_thread_poll_close_if_high(const struct tk_thread_poll *polling, int *fd)
{
	if (*fd > polling->highest_kept_fd)
		tk_close(fd);
}

static bool read_stat(struct tk_followed *thread)
{
	return tk_read_stat(tk_thread_poll_open(thread, &thread->stat_fd, "stat"), &thread->stat) &&
	       !strchr("ZX", thread->stat.state);
}

/* False if it is gone. */
static bool look_up(const struct tk_thread_poll *polling, struct tk_followed *thread,
                    bool is_dormant, struct tk_sched *now)
{
	if (!tk_read_sched(tk_thread_poll_open(thread, &thread->sched_fd, "schedstat"), now)) {
		/* Without that file, any thread may have run. */
		bool exists = read_stat(thread);
		*now = (struct tk_sched){ thread->stat.user_ns + thread->stat.system_ns, 0,
			                      thread->sched.slices + 1 };
		return exists;
	}
	if (thread->checked_tick && now->slices == thread->sched.slices && thread->stat.state != 'R' &&
	    (is_dormant || polling->active_count > MOST_THREADS_TO_CHECK_IN_FULL))
		return true;
	return read_stat(thread);
}

static void check(struct tk_thread_poll *polling, struct tk_followed *thread, uint64_t tick,
                  bool is_dormant)
{
	struct tk_sched now = thread->sched;

	thread->is_gone = !look_up(polling, thread, is_dormant, &now);
	if (thread->is_being_stopped && thread->stat.state == 't')
		thread->stat.state = 'R';
	/* An exec on another thread puts that one's figures under this id. */
	if (!thread->checked_tick || now.run_ns < thread->sched.run_ns ||
	    now.run_ns - thread->sched.run_ns >
	        tk_now_ns() - thread->checked_ns + polling->horizon_ns ||
	    now.delay_ns < thread->sched.delay_ns)
		thread->sched = now;
	thread->gained =
		(struct tk_sched){ now.run_ns - thread->sched.run_ns, now.delay_ns - thread->sched.delay_ns,
		                   now.slices - thread->sched.slices };
	/* The scheduler counts a stop as a sleep, but the thread was only kept from running. */
	thread->gained.delay_ns += thread->held_ns;
	thread->held_ns = 0;
	thread->sched = now;
	thread->ticks = thread->checked_tick ? tick - thread->checked_tick : 1;
	if (thread->gained.slices || thread->stat.state == 'R' || !thread->checked_tick)
		thread->active_tick = tick;
	thread->checked_tick = tick;
	thread->checked_ns = polling->polled_ns;
	tk_thread_poll_close_if_high(polling, &thread->sched_fd);
	tk_thread_poll_close_if_high(polling, &thread->stat_fd);
	if (is_dormant) {
		tk_close(&thread->stat_fd);
		tk_close(&thread->switch_fd);
	}
	(void)tk_vec_push(&polling->checked, thread);
}

static void forget_the_gone(struct tk_thread_poll *polling)
{
	for (size_t i = polling->threads->list.len; i--;) {
		struct tk_followed *thread = polling->threads->list.at[i];

		if (thread->is_gone && thread->has_exited)
			tk_threads_remove(polling->threads, thread);
	}
}

bool tk_thread_poll_is_dormant(const struct tk_thread_poll *polling,
                               const struct tk_followed *thread)
{
	return thread->checked_tick &&
	       polling->tick - thread->active_tick > DORMANT_AFTER_NS / polling->period_ns + 1;
}

/* Steps grow long when there are many threads to check. */
static void measure_step(struct tk_thread_poll *polling, uint64_t tick)
{
	uint64_t usual_ns = polling->usual_step_ns ?: polling->period_ns;
	uint64_t now_ns = tk_now_ns();

	polling->step_ticks = tick - polling->tick;
	polling->tick = tick;
	polling->horizon_ns = TK_MAX(SHORTEST_HORIZON_NS, STEPS_IN_HORIZON * usual_ns);
	polling->is_after_gap = now_ns > polling->next_tick_ns + polling->horizon_ns;
	polling->usual_step_ns = usual_ns;
	if (polling->polled_ns && !polling->is_after_gap)
		polling->usual_step_ns =
			((STEPS_IN_MEAN - 1) * usual_ns + now_ns - polling->polled_ns) / STEPS_IN_MEAN;
	polling->polled_ns = now_ns;
}

void tk_thread_poll_run(struct tk_thread_poll *polling, uint64_t tick, struct tk_events *events)
{
	uint64_t turns = DORMANT_CHECKS_A_SECOND * polling->period_ns / TK_SECOND + 1;
	size_t first = polling->next_dormant;
	size_t active_count = 0;
	struct rlimit files;

	if (!polling->highest_kept_fd && getrlimit(RLIMIT_NOFILE, &files) == 0)
		polling->highest_kept_fd = (int)TK_MIN(files.rlim_cur / 2, INT32_MAX);
	forget_the_gone(polling);
	measure_step(polling, tick);
	polling->checked.len = 0;
	for (size_t n = 0; n < polling->threads->list.len; n++) {
		size_t i = (first + n) % polling->threads->list.len;
		struct tk_followed *thread = polling->threads->list.at[i];
		bool is_dormant = tk_thread_poll_is_dormant(polling, thread);

		if (thread->is_gone || thread->is_recorder || (is_dormant && !turns))
			continue;
		if (is_dormant && !--turns)
			polling->next_dormant = i + 1;
		active_count += !is_dormant;
		check(polling, thread, tick, is_dormant);
		if (thread->is_gone)
			tk_events_add(events,
			              tk_event_new(TK_EVENT_EXIT, thread->pid, thread->tid, tk_now_ns(), 0));
	}
	polling->active_count = active_count;
}

bool tk_thread_poll_has_run(const struct tk_followed *thread)
{
	struct tk_sched sched;

	return !tk_read_sched(thread->sched_fd, &sched) || sched.run_ns != thread->sched.run_ns;
}

uint64_t tk_thread_poll_horizon_for(const struct tk_thread_poll *polling, uint64_t step_ns)
{
	return TK_MAX(polling->horizon_ns, STEPS_IN_HORIZON * step_ns);
}

uint32_t tk_thread_poll_weigh(const struct tk_thread_poll *polling, struct tk_balance *balance,
                              uint64_t due_ns)
{
	/* The sample's own time is on the balance already, and is no shortfall. */
	double behind = (double)(balance->ns - (int64_t)due_ns) /
	                (double)tk_thread_poll_horizon_for(polling, due_ns);
	double fraction =
		(double)(tk_random_from(polling->polled_ns + (uint64_t)balance->ns) >> 11) * 0x1p-53;
	double factor = 1 + TK_MAX(-1.0, TK_MIN(behind, (double)TK_MOST_HORIZONS_BEHIND));
	uint32_t counted = (uint32_t)((double)due_ns / (double)polling->period_ns * factor + fraction);

	balance->ns -= (int64_t)(counted * polling->period_ns);
	return counted;
}

uint64_t tk_thread_poll_take_excess(const struct tk_thread_poll *polling,
                                    struct tk_balance *balance, uint64_t limit_ns)
{
	uint64_t ticks = (uint64_t)TK_MAX(balance->ns - (int64_t)limit_ns, 0) / polling->period_ns;

	balance->ns -= (int64_t)(ticks * polling->period_ns);
	return ticks;
}

/* The target's threads, looked up in /proc once a tick: who ran, who runs and who sleeps. That is
 * how time off the CPU is sampled, and how the ptrace sampler knows whom it may stop. It disturbs
 * no thread. One thread at a time. */
#pragma once

#include "event/event.h"
#include "source/schedule.h"
#include "source/threads.h"

/* The scheduler counts a thread's time exactly, and samples only by chance. This is the time that
 * samples have yet to account for, or less than 0 if they are ahead. */
struct tk_balance {
	int64_t ns;
};

/* Samples make up for at most this many of the poll's horizons. */
#define TK_MOST_HORIZONS_BEHIND 3

/* Zeroed but for the first two members, it is ready. */
struct tk_thread_poll {
	struct tk_threads *threads;
	uint64_t period_ns;
	struct tk_schedule schedule;          /* set at the start */
	uint64_t next_tick_ns;                /* the time of the next poll, or UINT64_MAX */
	TK_VEC(struct tk_followed *) checked; /* by the last poll, and valid until the next */
	uint64_t polled_ns;
	uint64_t tick;       /* of the last poll */
	uint64_t step_ticks; /* from the poll before it */
	/* One look at a thread never stands for more time than this: a few of the usual steps. */
	uint64_t horizon_ns;
	uint64_t usual_step_ns;
	bool is_after_gap; /* the last poll was later than that, as when takibi has been stopped */
	size_t next_dormant;
	size_t active_count;
	int highest_kept_fd;
};

void tk_thread_poll_clear(struct tk_thread_poll *polling);

/* Checks the threads that have run lately, and some of the others in turn. Ticks count from 1. An
 * exit event is added for each thread that is gone, and its entry goes once that has been observed.
 */
void tk_thread_poll_run(struct tk_thread_poll *polling, uint64_t tick, struct tk_events *events);

/* Whether it has been still for so long that it is checked only in turn. */
bool tk_thread_poll_is_dormant(const struct tk_thread_poll *polling,
                               const struct tk_followed *thread);

/* A thread's files stay open, but for those that would use up our descriptors. The first opens one
 * if need be, and returns it. */
int tk_thread_poll_open(const struct tk_followed *thread, int *fd, const char *name);
void tk_thread_poll_close_if_high(const struct tk_thread_poll *polling, int *fd);

/* Between two polls: whether the thread may have run since the last. */
bool tk_thread_poll_has_run(const struct tk_followed *thread);

/* The horizon for a thread that is looked at this seldom. */
uint64_t tk_thread_poll_horizon_for(const struct tk_thread_poll *polling, uint64_t step_ns);

/* The ticks that a sample counts for, and takes off the balance. They would be those of due_ns, but
 * are a little more or fewer, and may be 0, to make up for chance and for missed looks. That is
 * spread over the horizon, so it does not favour one part of a short cycle of work. */
uint32_t tk_thread_poll_weigh(const struct tk_thread_poll *polling, struct tk_balance *balance,
                              uint64_t due_ns);

/* Takes from the balance, and returns, the whole ticks by which it exceeds limit_ns. */
uint64_t tk_thread_poll_take_excess(const struct tk_thread_poll *polling,
                                    struct tk_balance *balance, uint64_t limit_ns);

/* NULL if it is not there, or is gone. */
static inline struct tk_followed *tk_thread_poll_find(const struct tk_thread_poll *polling,
                                                      pid_t tid)
{
	struct tk_followed *thread = tk_threads_find(polling->threads, tid);

	return thread && !thread->is_gone ? thread : NULL;
}

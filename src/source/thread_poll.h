/* The target's threads, looked up in /proc once a tick: who ran, who runs and who sleeps. That is
 * how time off the CPU is sampled, and how the ptrace sampler knows whom it may stop. It disturbs
 * no thread. One thread at a time. */
#pragma once

#include "base/map.h"
#include "process/thread.h"
#include "runtime/vms.h"
#include "source/schedule.h"

/* The scheduler counts a thread's time exactly, and samples only by chance. This is the time that
 * samples have yet to account for, or less than 0 if they are ahead. */
struct tk_balance {
	int64_t ns;
};

/* Samples make up for at most this many of the poll's horizons. */
#define TK_MOST_HORIZONS_BEHIND 3

/* For waits.c. */
struct tk_wait {
	bool is_asleep;
	bool is_announced;
	uint64_t since_ns;
	uint64_t ticks;
	struct tk_balance running;
	struct tk_balance runnable;
	struct tk_balance blocked;
	bool was_behind;                   /* with its running time, at the last check */
	uint64_t stalled_ns;               /* for which it has been runnable, with no sign of running */
	uint64_t blocked_ns;               /* when it was last seen blocked */
	struct tk_sleep_point sleep_point; /* of the last sleep that was copied */
	/* What its runtime knew of it then. */
	bool had_recipe;
	bool was_sought;
	uint64_t missed_ns; /* when it was missing from a list that may be older than its sleep, or 0 */
	struct tk_vm_status status;
	struct tk_recopy recopy;
};

/* For the ptrace sampler. */
struct tk_tracing {
	struct tk_balance running;
	bool is_candidate;       /* the next tick may find it running */
	uint64_t unpreempted_ns; /* that it has run since we last preempted it */
	int64_t miscounted_switches;
	uint64_t skipped;
	uint64_t children_print;
	uint64_t forking_ns; /* when those last changed, or one was awake */
	uint64_t faults;     /* when its process's mappings were last checked */
	char name[TK_THREAD_NAME_SIZE];
};

struct tk_followed {
	pid_t pid;
	pid_t tid;
	struct tk_stat stat;
	struct tk_sched sched;
	/* Since the check before. */
	struct tk_sched gained;
	uint64_t ticks;
	uint64_t checked_ns;
	bool is_gone;
	bool is_being_stopped; /* by us, which is no sleep of its own */

	struct tk_wait wait;
	struct tk_tracing tracing;

	int sched_fd;
	int stat_fd;
	int switch_fd; /* of the file called "sched", if a sampler has needed it */
	uint64_t checked_tick;
	uint64_t active_tick;
};

/* Zeroed but for the period, it is empty. */
struct tk_thread_poll {
	uint64_t period_ns;
	struct tk_schedule schedule; /* set at the start */
	uint64_t next_tick_ns;       /* the time of the next poll, or UINT64_MAX */
	TK_VEC(struct tk_followed *) all;
	TK_VEC(struct tk_followed *) checked; /* by the last poll, and valid until the next */
	uint64_t polled_ns;
	uint64_t tick;       /* of the last poll */
	uint64_t step_ticks; /* from the poll before it */
	/* One look at a thread never stands for more time than this: a few of the usual steps. */
	uint64_t horizon_ns;
	uint64_t usual_step_ns;
	bool is_after_gap; /* the last poll was later than that, as when takibi has been stopped */
	struct tk_map by_tid;
	size_t next_dormant;
	size_t active_count;
	int highest_kept_fd;
};

void tk_thread_poll_clear(struct tk_thread_poll *polling);

/* Does nothing for a thread that is there already. */
void tk_thread_poll_add(struct tk_thread_poll *polling, pid_t pid, pid_t tid);

/* Checks the threads that have run lately, and some of the others in turn. Ticks count from 1. An
 * exit event is added for each thread that is gone. */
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

/* The ticks that a sample counts for, and takes off the balance. They would be those of due_ns, but
 * are a little more or fewer, and may be 0, to make up for chance and for missed looks. That is
 * spread over the horizon, so it does not favour one part of a short cycle of work. */
uint32_t tk_thread_poll_weigh(const struct tk_thread_poll *polling, struct tk_balance *balance,
                              uint64_t due_ns);

/* Takes from the balance, and returns, the whole ticks by which it exceeds limit_ns. */
uint64_t tk_thread_poll_take_excess(const struct tk_thread_poll *polling,
                                    struct tk_balance *balance, uint64_t limit_ns);

/* NULL if it is not there. */
static inline struct tk_followed *tk_thread_poll_find(const struct tk_thread_poll *polling,
                                                      pid_t tid)
{
	return tk_map_get_pointer(&polling->by_tid, (uint64_t)tid);
}

/* The target's threads, looked up in /proc once a tick: who ran, who runs and who sleeps. That is
 * how time off the CPU is sampled, and how the ptrace sampler knows whom it may stop. It disturbs
 * no thread. One thread at a time. */
#pragma once

#include "base/map.h"
#include "process/thread.h"
#include "sampler/residents.h"

/* For waits.c. */
struct tk_wait {
	bool is_asleep;
	bool is_announced;
	bool was_restless; /* its stack could not be copied, but may be at the next tick */
	uint64_t since_ns;
	uint64_t ticks;
	uint64_t delay_ns; /* not yet accounted for */
	struct tk_bed bed; /* of the last sleep that was copied */
	/* What its runtime knew of it then. */
	bool had_recipe;
	bool was_sought;
	uint64_t missed_ns; /* when it was missing from a list that may be older than its sleep, or 0 */
	struct tk_vm_status status;
	struct tk_doubt doubt;
};

/* For the ptrace sampler. */
struct tk_tracing {
	int64_t unsampled_ns; /* CPU time; negative if it has had more samples than its due */
	uint64_t skipped;
	uint64_t children_print;
	uint64_t forking_ns; /* when those last changed, or one was awake */
	uint64_t faults;     /* when its process's mappings were last checked */
	char name[TK_THREAD_NAME_SIZE];
};

struct tk_watched {
	pid_t pid;
	pid_t tid;
	struct tk_stat stat;
	struct tk_sched sched;
	/* Since the check before. */
	struct tk_sched gained;
	uint64_t ticks;
	uint64_t checked_ns;
	bool is_gone;

	struct tk_wait wait;
	struct tk_tracing tracing;

	int sched_fd;
	int stat_fd;
	uint64_t checked_tick;
	uint64_t active_tick;
};

/* Zeroed but for the period, it is empty. */
struct tk_roster {
	uint64_t period_ns;
	TK_VEC(struct tk_watched *) all;
	TK_VEC(struct tk_watched *) checked; /* by the last poll, and valid until the next */
	uint64_t polled_ns;
	struct tk_map by_tid;
	size_t next_dormant;
	size_t active_count;
	int highest_kept_fd;
};

void tk_roster_clear(struct tk_roster *roster);

/* Does nothing for a thread that is there already. */
void tk_roster_add(struct tk_roster *roster, pid_t pid, pid_t tid);

/* Checks the threads that have run lately, and some of the others in turn. Ticks count from 1. An
 * exit event is added for each thread that is gone. */
void tk_roster_poll(struct tk_roster *roster, uint64_t tick, struct tk_events *events);

/* NULL if it is not there. */
static inline struct tk_watched *tk_roster_find(const struct tk_roster *roster, pid_t tid)
{
	return tk_map_get_pointer(&roster->by_tid, (uint64_t)tid);
}

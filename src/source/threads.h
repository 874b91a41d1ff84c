/* The one table of the target's threads. Capture owns it, and each source has room in every entry
 * for its own state. One thread at a time. */
#pragma once

#include "base/map.h"
#include "process/thread.h"

/* A copy that the poll has made of a sleep. */
struct tk_sleep_copy {
	uint64_t id; /* of its snapshot, or 0 */
	uint64_t time_ns;
	uint64_t since_ns; /* about when that sleep began */
};

/* What the source of waits knows of a thread's sleep, for the other sources. */
struct tk_sleep_facts {
	struct tk_sleep_point point;
	uint64_t vm_thread_mem_addr; /* its runtime's thread, or 0 */
	uint64_t lock_mem_addr;      /* while it waits for a lock that can name its owner; or 0 */
};

struct tk_followed {
	pid_t pid;
	pid_t tid;
	size_t index;     /* in the table's list */
	bool has_exited;  /* by the events so far, which also say so when a setuid program starts */
	bool is_recorder; /* one of takibi's own threads, in a process that samples itself */

	/* The rest is kept by thread_poll.h, if threads are polled. */
	struct tk_stat stat;
	struct tk_sched sched;
	struct tk_sched gained; /* since the check before */
	uint64_t ticks;         /* likewise */
	uint64_t checked_ns;
	uint64_t checked_tick;
	uint64_t active_tick;
	bool is_gone;          /* from /proc */
	bool is_being_stopped; /* by us, which is no sleep of its own */
	uint64_t held_ns;      /* in our stops, since the last check */
	int sched_fd;
	int stat_fd;
	int switch_fd; /* of the file called "sched", if a source has needed it */

	pid_t inner_tid; /* in its own PID namespace; 0 until a source has needed it */

	struct tk_sleep_facts sleep;
	struct tk_sleep_copy copies[2]; /* the last, and the one before */
	/* With wakers: how far the poll has counted its waits, and when the kernel last ended one. */
	uint64_t counted_ns;
	uint64_t resumed_ns;
	uint64_t resumed_id; /* of the last snapshot that came with such an end */

	/* What proc_events.h last reported. */
	uint64_t reported_faults;
	char reported_name[TK_THREAD_NAME_SIZE];

	uint64_t of_sources[];
};

/* Zeroed, it is empty. */
struct tk_threads {
	size_t room_for_sources; /* in each entry, in bytes; set before the first is added */
	TK_VEC(struct tk_followed *) list;
	struct tk_map by_tid;
	uint64_t last_snapshot_id; /* sources draw the next from here */
};

void tk_threads_clear(struct tk_threads *threads);

/* Returns the entry, which is new unless a thread with that id is still there. NULL when memory
 * runs out. */
struct tk_followed *tk_threads_add(struct tk_threads *threads, pid_t pid, pid_t tid);
/* Frees it, and puts the last of the list in its place. */
void tk_threads_remove(struct tk_threads *threads, struct tk_followed *thread);

/* NULL if it is not there. */
static inline struct tk_followed *tk_threads_find(const struct tk_threads *threads, pid_t tid)
{
	return tk_map_get_pointer(&threads->by_tid, (uint64_t)tid);
}

static inline bool tk_threads_follow(const struct tk_threads *threads, pid_t tid)
{
	const struct tk_followed *thread = tk_threads_find(threads, tid);

	return thread && !thread->has_exited;
}

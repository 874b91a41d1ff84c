/* Turns polls of a thread into samples that add up to its life.
 *
 * The scheduler says how long the thread ran and waited for a CPU, and the rest of its life was
 * spent blocked. The samples of each state are weighed so that they add up to that state's time. A
 * sleep is copied once, and its time is emitted when it ends. A wait for a CPU goes to the stack
 * that the thread was last seen with. Time for which there is no stack is emitted as lost.
 *
 * It reads nothing but the poll's figures, so it can be tested on literal ones. One thread at a
 * time.
 */
#pragma once

#include "source/thread_poll.h"

/* For one thread. Zeroed, it is empty. */
struct tk_account {
	struct tk_balance running;
	struct tk_balance runnable;
	struct tk_balance blocked;
	bool was_behind;     /* with its running time, at the last check */
	uint64_t stalled_ns; /* for which it has been runnable, with no sign of running */
	uint64_t blocked_ns; /* when it was last seen blocked */
	/* The sleep that is going on. */
	bool is_asleep;
	bool is_announced;
	uint64_t since_ns;
	uint64_t ticks;
	/* Ids of snapshots, or 0: of its last two sleeps, its last run, and the later of those. */
	uint64_t sleep_id;
	uint64_t earlier_sleep_id;
	uint64_t run_id;
	uint64_t last_id;
};

/* Zeroed but for the first members, it is ready. */
struct tk_accounts {
	struct tk_thread_poll *polling;
	bool user_only;     /* the samples on the CPU leave out the kernel */
	bool drops_running; /* they only give waits for a CPU their stacks */
	/* These two are as in sleeper.h. */
	struct tk_event *(*copy)(void *context, struct tk_followed *thread, struct tk_events *events);
	bool (*is_stale)(void *context, struct tk_followed *thread);
	void *context;
	/* The kernel counts each wait that ends, so only those that go on are emitted here. */
	bool has_wakers;

	uint64_t cut_ns;     /* of the last cut, for the owner to set; or 0 */
	uint64_t lost_ticks; /* off the CPU */
};

/* For a thread that the poll has just checked. */
void tk_account_check(struct tk_accounts *accounts, struct tk_followed *thread,
                      struct tk_account *account, struct tk_events *events);

/* For each of the thread's samples of time, in time order. It weighs one on the CPU, and gives a
 * wait for a CPU its stack. */
void tk_account_observe(struct tk_accounts *accounts, struct tk_followed *thread,
                        struct tk_account *account, struct tk_event *sample);

/* Emits the thread's time up to that tick. A sleep that goes on is copied anew at the next. */
void tk_account_cut(struct tk_accounts *accounts, struct tk_followed *thread,
                    struct tk_account *account, uint64_t tick, struct tk_events *events);

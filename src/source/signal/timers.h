/* When the `signal` sampler samples each thread, and how many ticks a sample counts for. Nothing
 * here signals a thread that waits, or one that is inside a system call.
 *
 * Each thread has a POSIX *timer* on its CPU time, which signals as the thread returns to user
 * mode. The kernel looks at such timers only at its own ticks, so work that repeats in step with
 * those is always seen at the same point.
 *
 * So where perf events are allowed, a thread that keeps running also gets an *event*: a cpu-clock
 * event, which signals at any instant, but only in user mode. Its timer then stands for the time in
 * the kernel alone. Both draw their gaps at random.
 *
 * One thread at a time, but for the handler's two calls. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"
#include "process/procfs.h"

#define TK_SAMPLING_SIGNAL SIGPROF
#define TK_MOST_TIMERS 65536
/* Added to the times of a thread's periods, since those begin before its birth. */
#define TK_TIMER_EPOCH_NS (1000 * TK_SECOND)

/* Times are on the thread's CPU clock. Once it is armed, only that thread's handler changes them.
 */
struct tk_timer {
	_Atomic pid_t tid; /* 0 if it is free */
	int id;
	atomic_int event_fd;    /* or -1 */
	atomic_bool uses_event; /* it has one, and that is not paused */
	atomic_bool is_new;     /* the thread added itself as it started */
	atomic_bool has_fired;
	atomic_bool has_sampled;
	pthread_t thread; /* once a handler has run on it; or 0 */
	uint64_t armed_ns;
	uint64_t head_start_ns;   /* how long before that its first tick was taken to begin */
	uint64_t period_start_ns; /* of the period that has the next expiry in it */
	uint64_t due_ns;
	uint64_t counted_ns;            /* how far its samples have accounted for */
	char name[TK_THREAD_NAME_SIZE]; /* of its thread, as last read */
	uint64_t runtime_note;          /* see struct tk_copy_request */
	uint64_t first_gap_ns;          /* of its event, until that has signalled; then 0 */
	unsigned gaps_left;             /* before its event draws another length */

	/* When its switches were last counted, by the wall clock, and their number then. */
	uint64_t reviewed_ns;
	uint64_t switches;
};

/* What a handler reads. It never moves, and only the pages in use take memory. */
struct tk_timer_table {
	struct tk_timer at[TK_MOST_TIMERS];
	uint16_t index_by_fd[TK_MOST_TIMERS];
};

/* Zeroed, it is closed. */
struct tk_timers {
	struct tk_timer_table *table;
	uint64_t period_ns;
	uint64_t kernel_tick_ns;
	atomic_bool is_running;
	/* CPU time of short threads that no sample has counted, and that the next ones make up for. It
	 * would average 0, but on a busy machine threads tend to start just after a kernel's tick. */
	_Atomic int64_t missed_ns;
	struct tk_map by_tid;
	TK_VEC(struct tk_timer *) vacant;
	size_t used_count;
	uint64_t prepared_ns; /* when events first were, or 0 */
	int anchor_fd;        /* an event that does nothing; without it, threads get none */
};

bool tk_timers_open(struct tk_timers *timers, uint64_t period_ns, struct tk_error *err);
/* No handler may be using them. */
void tk_timers_close(struct tk_timers *timers);
/* For a forked child, which has no timers but has the events' descriptors. */
void tk_timers_after_fork(struct tk_timers *timers);

/* NULL if the thread has none. */
static inline struct tk_timer *tk_timers_find(const struct tk_timers *timers, pid_t tid)
{
	return tk_map_get_pointer(&timers->by_tid, (uint64_t)tid);
}

/* Returns the thread's timer, which it may have had already. Or NULL, and then err->code is ESRCH
 * if the thread has exited. */
struct tk_timer *tk_timers_add(struct tk_timers *timers, pid_t tid, struct tk_error *err);
/* For the calling thread, or one that has exited. */
void tk_timers_remove(struct tk_timers *timers, struct tk_timer *timer);
/* For the calling thread, as it exits. It also removes the timer. */
void tk_timers_end_thread(struct tk_timers *timers, struct tk_timer *timer);
void tk_timers_set_running(struct tk_timers *timers, bool running);

/* Call it from time to time, on a thread of the recorder's. Threads can have events soon after. It
 * is true while that is under way. */
bool tk_timers_prepare_events(struct tk_timers *timers);
/* For a thread that has run since the last call, and has been switched to so often in its life.
 * Gives it an event if it can, and pauses that while it would slow the thread. */
void tk_timers_review(struct tk_timers *timers, struct tk_timer *timer, uint64_t switches);

/* These two are for the handler. The first gives NULL for a signal that is not ours, or that was on
 * its way when its timer went. The second sets the next signal going, and returns the ticks that a
 * sample taken now counts for. With 0 none is to be taken. */
struct tk_timer *tk_timers_find_sender(const struct tk_timers *timers, const siginfo_t *info);
uint32_t tk_timers_count(struct tk_timers *timers, struct tk_timer *timer, const siginfo_t *info,
                         const void *context);

/* Moves the timer on to that time, and returns the number of expiries that it has passed. */
uint64_t tk_timer_pass_expiries(const struct tk_timers *timers, struct tk_timer *timer,
                                uint64_t until_ns, uint64_t *seed);

/* The mean time between samples. Above the kernel's rate, each counts for several ticks. */
static inline uint64_t tk_timers_gap_ns(const struct tk_timers *timers)
{
	return timers->period_ns > timers->kernel_tick_ns ? timers->period_ns : timers->kernel_tick_ns;
}

/* A random number below the limit. Any seed will do, such as the time. */
static inline uint64_t tk_timers_draw(uint64_t *seed, uint64_t limit)
{
	*seed = tk_hash_u64(*seed);
	return *seed % limit;
}

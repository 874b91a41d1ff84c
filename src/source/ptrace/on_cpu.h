/* Tells which thread is on a CPU. /proc shows one that runs and one that only waits for a CPU
 * alike, as "R". A waiting thread lies where it was preempted, and that is no fair sample of its
 * running: the scheduler likes to preempt in certain calls, such as a read of the thread's CPU
 * clock. But one that a timer of ours has just preempted lies where that timer found it. Any
 * thread. */
#pragma once

#include "source/thread_poll.h"

/* What a thread needs in order to see whom it preempts. It serves only the thread that opened it.
 */
struct tk_waking {
	int schedstat_fd;
	int sched_fd; /* -1 on a kernel that lacks the file, where nothing tells who was preempted */
	uint64_t delay_ns;
};

struct tk_waking tk_waking_open(void);
void tk_waking_close(struct tk_waking *waking);

/* These go on either side of a sleep that a timer ends. The second returns when the timer woke the
 * thread, on the scheduler's clock for its CPU, or 0 if that is unknown. */
void tk_waking_begin(struct tk_waking *waking);
uint64_t tk_waking_end(const struct tk_waking *waking);

/* When the thread last lost a CPU, on the scheduler's clock for that CPU. */
uint64_t tk_switched_out_ns(struct tk_thread_poll *polling, struct tk_followed *thread);
/* Whether it lost the CPU to that waking. */
bool tk_is_preemption(uint64_t switched_out_ns, uint64_t woken_ns);

/* Whether it is on some other CPU right now. `text` is kept between calls, and `miscount` for each
 * thread. */
bool tk_is_on_cpu(const struct tk_followed *thread, int64_t *miscount, struct tk_buffer *text);

/* A thread that runs on another CPU cannot be stopped fairly. It sees the request at its next
 * system call or page fault, if that comes before the interrupt does, and in a virtual machine that
 * takes 10 microseconds. A timer on its own CPU has no such bias.
 *
 * So each CPU that the target uses gets a preemptor: a thread that wakes there at each tick, and
 * keeps the CPU for the moment that the tracer needs to make its request. It sets its own timer,
 * since being woken by the tracer would change who runs there. The tracer is the preemptor of the
 * CPU that it sleeps on, and the calls are for it. */
#pragma once

#include <pthread.h>
#include <sched.h>

#include "source/ptrace/on_cpu.h"

struct tk_preemptors {
	cpu_set_t allowed;                    /* none, if the kernel cannot tell who was preempted */
	TK_VEC(struct tk_preemptor *) by_cpu; /* NULL for those that have none yet */
	struct tk_schedule schedule;
	int end_fd;
	/* The tracer's own. */
	struct tk_waking waking;
	int cpu;
	bool is_pinned;
	uint64_t woken_ns;
};

void tk_preemptors_init(struct tk_preemptors *preemptors);
void tk_preemptors_clear(struct tk_preemptors *preemptors);

/* These go on either side of each sleep of the tracer. The first asks the preemptors of `cpus` to
 * keep their CPUs at the poll's next tick. */
void tk_preemptors_before_sleep(struct tk_preemptors *preemptors,
                                const struct tk_thread_poll *polling, const cpu_set_t *cpus);
void tk_preemptors_after_sleep(struct tk_preemptors *preemptors, bool has_timed_out);

/* At the tick: returns what tk_waking_end() gave that CPU's preemptor, or 0. */
uint64_t tk_preemptors_woken_ns(const struct tk_preemptors *preemptors, int cpu);

/* Gives one CPU back, or all. */
void tk_preemptors_release(struct tk_preemptors *preemptors, int cpu);
void tk_preemptors_release_all(struct tk_preemptors *preemptors);

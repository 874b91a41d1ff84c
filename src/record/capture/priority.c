#include "record/capture/priority.h"

#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "source/kernel/cpus.h"

#define CROWD_A_CPU 32

size_t tk_crowd_size(void)
{
	return CROWD_A_CPU * (size_t)tk_cpu_count();
}

void tk_ask_for_high_priority(pid_t tid)
{
	setpriority(PRIO_PROCESS, (id_t)tid, PRIO_MIN);
}

/* A tick that had to wait for a CPU would come just when some thread has gone to sleep. From Linux
 * 6.12 a short time slice gets any thread in early; the priority needs CAP_SYS_NICE. */
void tk_ask_to_be_on_time(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr), .nice = -20, .slice_ns = 100000 };

	if (syscall(SYS_sched_setattr, 0, &attr, 0) != 0) {
		attr.nice = getpriority(PRIO_PROCESS, 0);
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
	prctl(PR_SET_TIMERSLACK, 1);
}

void tk_ask_for_real_time(void)
{
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 }) != 0)
		tk_ask_to_be_on_time();
}

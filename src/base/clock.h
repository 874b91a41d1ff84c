/* The one clock that samples, side events and deadlines share. Any thread. */
#pragma once

#include <stdint.h>
#include <time.h>

#define TK_MS UINT64_C(1000000)
#define TK_SECOND UINT64_C(1000000000)

static inline uint64_t tk_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * TK_SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t tk_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return tk_timespec_ns(now);
}

/* Of a thread of this process, as the kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED) has it. */
static inline clockid_t tk_thread_cpu_clock(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static inline uint64_t tk_now_ns(void)
{
	return tk_clock_ns(CLOCK_MONOTONIC);
}

/* Measure work by this to space it out: by the wall clock, a wait for a CPU would count as work. */
static inline uint64_t tk_thread_cpu_ns(void)
{
	return tk_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec tk_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / TK_SECOND),
		                      .tv_nsec = (long)(ns % TK_SECOND) };
}

static inline double tk_seconds(uint64_t ns)
{
	return (double)ns / (double)TK_SECOND;
}

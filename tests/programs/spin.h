/* Burning a known amount of CPU time, in the function that asks for it. */
#pragma once

#include <time.h>

/* A function that keeps its own frame and name. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))
/* After a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

INLINE double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define COUNT_TO(limit) \
	for (long count_ = 0; count_ < (limit); count_++) \
	__asm__ volatile("" : "+r"(count_))

/* Adds the seconds that it really took to `total`. */
#define SPIN_INTO(total, seconds) \
	do { \
		double start_ = seconds_on(CLOCK_THREAD_CPUTIME_ID); \
		double spent_; \
		do \
			COUNT_TO(100000); \
		while ((spent_ = seconds_on(CLOCK_THREAD_CPUTIME_ID) - start_) < (seconds)); \
		(total) += spent_; \
	} while (0)

#define SPIN(seconds) \
	do { \
		double ignored_ = 0; \
		SPIN_INTO(ignored_, seconds); \
		(void)ignored_; \
	} while (0)

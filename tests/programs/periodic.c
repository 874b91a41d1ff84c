/* periodic HZ SECONDS: work that repeats in step with the wall clock, in two halves. It prints the
 * CPU time of each. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static double spent[2];

#define WORK_UNTIL(end, total) \
	do { \
		double before_ = seconds_on(CLOCK_THREAD_CPUTIME_ID); \
		while (seconds_on(CLOCK_MONOTONIC) < (end)) \
			STAY(); \
		(total) += seconds_on(CLOCK_THREAD_CPUTIME_ID) - before_; \
	} while (0)

static KEEP void first(double end)
{
	WORK_UNTIL(end, spent[0]);
}

static KEEP void second(double end)
{
	WORK_UNTIL(end, spent[1]);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	double hz = strtod(argv[1], NULL);
	double start = seconds_on(CLOCK_MONOTONIC);

	for (int cycle = 0; spent[0] + spent[1] < strtod(argv[2], NULL); cycle++) {
		first(start + (cycle + 0.5) / hz);
		second(start + (cycle + 1) / hz);
	}
	printf("{\"first\": %f, \"second\": %f}\n", spent[0], spent[1]);
	return 0;
}

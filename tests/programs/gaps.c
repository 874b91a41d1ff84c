/* gaps SECONDS STACK_BYTES: watches the clock for interruptions. For each tenth of a second it
 * prints the time lost to them, in microseconds a second. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define SHORTEST_GAP 1e-6

static KEEP double lost_in(double seconds)
{
	double before = seconds_on(CLOCK_MONOTONIC);
	double lost = 0;

	for (double end = before + seconds; before < end;) {
		double now = seconds_on(CLOCK_MONOTONIC);

		lost += now - before > SHORTEST_GAP ? now - before : 0;
		before = now;
	}
	return lost;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	size_t depth = strtoul(argv[2], NULL, 10);
	void *used = memset(alloca(depth), 1, depth);
	double tenths[1000];
	size_t count = 0;

	__asm__ volatile("" : : "r"(used) : "memory");
	while (count < 1000 && (double)count < strtod(argv[1], NULL) * 10)
		tenths[count++] = lost_in(0.1);
	for (size_t i = 0; i < count; i++)
		printf("%f\n", tenths[i] * 1e7);
	return 0;
}

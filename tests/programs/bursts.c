/* bursts PROCESSES SECONDS PAUSE_US: each process works for about a millisecond at a time, with a
 * pause between unless that is 0. Each prints the CPU time that its three parts took. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static double spent[3];

static KEEP void first(double scale)
{
	SPIN_INTO(spent[0], 0.0007 * scale);
}

static KEEP void second(double scale)
{
	SPIN_INTO(spent[1], 0.0003 * scale);
}

static KEEP void pauses(long us)
{
	double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);

	usleep((useconds_t)us);
	spent[2] += seconds_on(CLOCK_THREAD_CPUTIME_ID) - before;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	long pause_us = strtol(argv[3], NULL, 10);

	for (long others = strtol(argv[1], NULL, 10) - 1; others > 0 && fork(); others--)
		continue;
	for (long round = getpid(); spent[0] + spent[1] < strtod(argv[2], NULL); round++) {
		double scale = 0.5 + (double)(round * 37 % 101) / 101;

		first(scale);
		second(scale);
		if (pause_us)
			pauses(pause_us / 2 + round * 53 % pause_us);
	}
	printf("{\"first\": %f, \"second\": %f, \"pauses\": %f}\n", spent[0], spent[1], spent[2]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}

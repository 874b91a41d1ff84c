/* ping_pong SECONDS: two processes on one CPU pass a byte to and fro through pipes. For each tenth
 * of a second it prints the round trips. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char **argv)
{
	int there[2];
	int back[2];
	char byte = 0;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (argc < 2 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof(one), &one))
		return 2;
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		return 0;
	}
	for (int tenth = 0; tenth < strtod(argv[1], NULL) * 10; tenth++) {
		long trips = 0;

		for (double end = seconds_on(CLOCK_MONOTONIC) + 0.1; seconds_on(CLOCK_MONOTONIC) < end;)
			trips += write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
		printf("%ld\n", trips);
	}
	return 0;
}

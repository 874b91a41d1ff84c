/* clock_reader PROCESSES SECONDS: each process reads its CPU clock after every 30 microseconds or
 * so of work. That is a short system call, and one in which the scheduler likes to preempt. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static KEEP void works(void)
{
	COUNT_TO(60000);
}

static KEEP double reads_clock(void)
{
	return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	double seconds = strtod(argv[2], NULL);

	for (long others = strtol(argv[1], NULL, 10) - 1; others > 0 && fork(); others--)
		continue;
	while (reads_clock() < seconds)
		works();
	while (wait(NULL) > 0)
		continue;
	return 0;
}

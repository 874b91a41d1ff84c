/* handover SECONDS: the first thread waits in turn for `first` and for `second`, which another
 * thread ends from functions of those names, and for two naps. It prints the wall time of each. The
 * second and the short nap take far less than a tick. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static int requests[2];
static int answers[2];

INLINE void pass(int fd)
{
	if (write(fd, "", 1) != 1)
		exit(1);
}

INLINE void take(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		exit(1);
}

static KEEP void ends_first(void)
{
	take(requests[0]);
	usleep(3000);
	pass(answers[1]);
}

static KEEP void ends_second(void)
{
	take(requests[0]);
	COUNT_TO(100000);
	pass(answers[1]);
}

static void *serve(void *unused)
{
	for (prctl(PR_SET_NAME, "server");;) {
		ends_first();
		for (int i = 0; i < 20; i++)
			ends_second();
	}
	return unused;
}

static KEEP void awaits_first(void)
{
	pass(requests[1]);
	take(answers[0]);
}

static KEEP void awaits_second(void)
{
	pass(requests[1]);
	take(answers[0]);
}

static KEEP void naps(useconds_t us)
{
	usleep(us);
	STAY();
}

static KEEP void naps_long(void)
{
	naps(2000);
	STAY();
}

static KEEP void naps_short(void)
{
	naps(1);
	STAY();
}

int main(int argc, char **argv)
{
	void (*const steps[])(void) = { awaits_first, awaits_second, naps_long, naps_short };
	double end = seconds_on(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 1);
	double spent[4] = { 0 };
	pthread_t thread;

	if (pipe(requests) || pipe(answers))
		return 1;
	pthread_create(&thread, NULL, serve, NULL);
	for (int step = 0; seconds_on(CLOCK_MONOTONIC) < end; step = (step + 1) % 4) {
		double before = seconds_on(CLOCK_MONOTONIC);

		for (int i = 0; i < (step % 2 ? 20 : 1); i++)
			steps[step]();
		spent[step] += seconds_on(CLOCK_MONOTONIC) - before;
	}
	printf("{\"awaits_first\": %f, \"awaits_second\": %f, \"naps_long\": %f, \"naps_short\": %f}\n",
	       spent[0], spent[1], spent[2], spent[3]);
	return 0;
}

/* lives SECONDS SPINNERS: threads that sleep for very different times, beside some that never do.
 * Each prints its id and how long it lived, as a JSON object. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

struct habit {
	const char *name;
	double work_seconds;
	useconds_t nap_us;
};

static const struct habit habits[] = {
	{ "dozes", 0.00005, 200 },   { "naps", 0.001, 5000 }, { "alternates", 0.02, 20000 },
	{ "sleeps", 0.001, 500000 }, { "spins", 0.001, 0 },
};

/* A life begins with a wait for a CPU, which the thread itself cannot time. */
struct birth {
	const struct habit *habit;
	double time;
};

static struct birth births[64];
static double seconds;

static KEEP void naps(useconds_t us)
{
	usleep(us);
	STAY();
}

static void *live(void *argument)
{
	const struct habit *habit = ((const struct birth *)argument)->habit;
	double born = ((const struct birth *)argument)->time;

	while (seconds_on(CLOCK_MONOTONIC) < born + seconds) {
		SPIN(habit->work_seconds);
		if (habit->nap_us)
			naps(habit->nap_us);
	}
	printf("{\"%d\": %f}\n", gettid(), seconds_on(CLOCK_MONOTONIC) - born);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];
	long count = argc > 2 ? 4 + strtol(argv[2], NULL, 10) : 0;

	if (!count || count > 64)
		return 2;
	seconds = strtod(argv[1], NULL);
	for (long i = 0; i < count; i++) {
		const struct habit *habit = &habits[i < 4 ? i : 4];

		births[i] = (struct birth){ habit, seconds_on(CLOCK_MONOTONIC) };
		pthread_create(&threads[i], NULL, live, &births[i]);
		pthread_setname_np(threads[i], habit->name);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

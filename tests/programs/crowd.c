/* crowd SECONDS THREADS PROCESSES: that many threads in each of that many processes, all busy. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static double end;
static pthread_barrier_t all_there;

static void *work(void *unused)
{
	pthread_barrier_wait(&all_there);
	while (seconds_on(CLOCK_MONOTONIC) < end)
		COUNT_TO(100000);
	return unused;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	long threads = strtol(argv[2], NULL, 10);
	pthread_t thread;

	end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[1], NULL);
	for (long left = strtol(argv[3], NULL, 10); left > 1; left--) {
		if (fork() == 0) {
			sleep(1);
			break;
		}
	}
	pthread_barrier_init(&all_there, NULL, (unsigned)threads);
	for (long i = 1; i < threads; i++)
		pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	while (wait(NULL) > 0)
		continue;
	return 0;
}

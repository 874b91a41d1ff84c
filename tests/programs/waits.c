/* waits SECONDS: one thread computes, sleeps, reads a socket and waits for a lock by turns, and
 * prints the wall time of each. Another serves it, and a third sleeps all along. */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int ends[2];
static double spent[4];

static KEEP void computes(long scale)
{
	SPIN(0.00004 * (double)scale);
}

/* Its frame varies in size, so only its frame pointer knows where it ends. */
static KEEP void sleeps(long scale)
{
	volatile char *room = alloca((size_t)scale);

	room[0] = 1;
	usleep((useconds_t)(30 * scale));
	room[1] = room[0];
}

static KEEP void reads_socket(long scale)
{
	if (write(ends[0], &scale, sizeof(scale)) < 0 || read(ends[0], &scale, sizeof(scale)) <= 0)
		exit(1);
}

static KEEP void waits_for_lock(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	STAY();
}

static KEEP void *server(void *unused)
{
	prctl(PR_SET_NAME, "server");
	for (long scale; read(ends[1], &scale, sizeof(scale)) > 0;) {
		usleep((useconds_t)(20 * scale));
		pthread_mutex_lock(&lock);
		if (write(ends[1], &scale, sizeof(scale)) < 0)
			exit(1);
		usleep((useconds_t)(10 * scale));
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static KEEP void *dormant(void *unused)
{
	prctl(PR_SET_NAME, "dormant");
	pause();
	STAY();
	return unused;
}

#define TIMED(index, call) \
	do { \
		double before = seconds_on(CLOCK_MONOTONIC); \
		call; \
		spent[index] += seconds_on(CLOCK_MONOTONIC) - before; \
	} while (0)

int main(int argc, char **argv)
{
	double end = seconds_on(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 1);
	pthread_t thread;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	pthread_create(&thread, NULL, server, NULL);
	pthread_create(&thread, NULL, dormant, NULL);
	for (long round = 0; seconds_on(CLOCK_MONOTONIC) < end; round++) {
		long scale = 500 + round * 371 % 1001;

		TIMED(0, computes(scale));
		TIMED(1, sleeps(scale));
		TIMED(2, reads_socket(scale));
		TIMED(3, waits_for_lock());
	}
	printf("{\"computes\": %f, \"sleeps\": %f, \"reads_socket\": %f, \"waits_for_lock\": %f}\n",
	       spent[0], spent[1], spent[2], spent[3]);
	return 0;
}

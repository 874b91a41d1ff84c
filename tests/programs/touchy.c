/* touchy SECONDS: keeps falling asleep in calls that any stop breaks, sends itself signals, and has
 * children exit. It prints what went wrong, and exits with 7. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static double end;
static _Atomic long interrupted;
static _Atomic long sent;
static _Atomic long received;

static void *polls(void *timeout_ms)
{
	int epoll = epoll_create1(0);
	struct epoll_event event;

	while (seconds_on(CLOCK_MONOTONIC) < end) {
		COUNT_TO(30000);
		interrupted += epoll_wait(epoll, &event, 1, (int)(long)timeout_ms) < 0;
	}
	return NULL;
}

static void *receives(void *unused)
{
	struct timeval timeout = { .tv_usec = 1000 };
	int ends[2];
	char byte;

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	while (seconds_on(CLOCK_MONOTONIC) < end) {
		COUNT_TO(300000);
		interrupted += recv(ends[0], &byte, 1, 0) < 0 && errno == EINTR;
	}
	return unused;
}

static void count(int number)
{
	received += number == SIGUSR1;
}

static void *signals_itself(void *unused)
{
	for (; seconds_on(CLOCK_MONOTONIC) < end; sent++)
		raise(SIGUSR1);
	return unused;
}

static long wrong_statuses;

static void have_child(void)
{
	int status;
	pid_t child = fork();

	if (!child) {
		COUNT_TO(3000000);
		_exit(5);
	}
	wrong_statuses += waitpid(child, &status, 0) != child || WEXITSTATUS(status) != 5;
}

int main(int argc, char **argv)
{
	pthread_t threads[4];

	end = seconds_on(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 1);
	signal(SIGUSR1, count);
	pthread_create(&threads[0], NULL, signals_itself, NULL);
	/* Nothing shows that a thread's first fork is coming: see the limits in docs/stacks.md. */
	for (int i = 0; i < 20; i++)
		have_child();
	pthread_create(&threads[1], NULL, polls, (void *)1);
	pthread_create(&threads[2], NULL, polls, (void *)100);
	pthread_create(&threads[3], NULL, receives, NULL);
	while (seconds_on(CLOCK_MONOTONIC) < end)
		have_child();
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	printf("%ld interrupted, %ld signals missed, %ld wrong statuses\n", interrupted,
	       sent - received, wrong_statuses);
	return 7;
}

/* reasons SECONDS: its first thread waits in each way by turns, and prints the wall time of each
 * under the reason's name. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum way {
	LOCK,
	IDLE,
	SLEEP,
	PIPE,
	NETWORK,
	CHILD,
	WAY_COUNT
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int orders[2];
static int answers[2];
static int connection[2];
static int is_signalled;

static void pass(int fd, int value)
{
	if (write(fd, &value, sizeof(value)) != sizeof(value))
		exit(1);
}

static int take(int fd)
{
	int value;

	if (read(fd, &value, sizeof(value)) != sizeof(value))
		exit(1);
	return value;
}

static void connect_to_itself(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t len = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	connection[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (struct sockaddr *)&address, len) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&address, &len) ||
	    connect(connection[0], (struct sockaddr *)&address, len))
		exit(1);
	connection[1] = accept(listener, NULL, NULL);
	setsockopt(connection[1], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

static void *serve(void *unused)
{
	prctl(PR_SET_NAME, "server");
	for (;;) {
		int way = take(orders[0]);
		useconds_t delay = (useconds_t)take(orders[0]);

		if (way == LOCK) {
			pthread_mutex_lock(&lock);
			pass(answers[1], 0);
		}
		usleep(delay);
		if (way == LOCK) {
			pthread_mutex_unlock(&lock);
		} else if (way == IDLE) {
			pthread_mutex_lock(&guard);
			is_signalled = 1;
			pthread_mutex_unlock(&guard);
			pthread_cond_signal(&condition);
		} else {
			pass(way == PIPE ? answers[1] : connection[1], 0);
		}
	}
	return unused;
}

static void prepare(enum way way, int delay)
{
	if (way == CHILD && !fork()) {
		usleep((useconds_t)delay);
		_exit(0);
	}
	if (way == CHILD || way == SLEEP)
		return;
	pass(orders[1], (int)way);
	pass(orders[1], delay);
	if (way == LOCK)
		take(answers[0]);
}

/* Every other time it sleeps, or waits for the socket, in a poll. */
static KEEP void wait_in(enum way way, int delay, long round)
{
	if (way == LOCK) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	} else if (way == IDLE) {
		for (pthread_mutex_lock(&guard); !is_signalled;)
			pthread_cond_wait(&condition, &guard);
		is_signalled = 0;
		pthread_mutex_unlock(&guard);
	} else if (way == SLEEP) {
		round % 2 ? poll(NULL, 0, delay / 1000) : usleep((useconds_t)delay);
	} else if (way == CHILD) {
		wait(NULL);
	} else {
		if (way == NETWORK && round % 2)
			poll(&(struct pollfd){ connection[0], POLLIN, 0 }, 1, -1);
		take(way == PIPE ? answers[0] : connection[0]);
	}
	STAY();
}

int main(int argc, char **argv)
{
	static const char *const names[] = { "lock", "idle", "sleep", "pipe", "network", "child" };
	double end = seconds_on(CLOCK_MONOTONIC) + (argc > 1 ? strtod(argv[1], NULL) : 1);
	double spent[WAY_COUNT] = { 0 };
	pthread_t thread;

	if (pipe(orders) || pipe(answers))
		return 1;
	connect_to_itself();
	pthread_create(&thread, NULL, serve, NULL);
	for (long round = 0; seconds_on(CLOCK_MONOTONIC) < end; round++) {
		for (int way = 0; way < WAY_COUNT; way++) {
			int delay = (int)((way + 2) * (3000 + round * 371 % 2001));

			prepare(way, delay);
			double before = seconds_on(CLOCK_MONOTONIC);
			wait_in(way, delay, round);
			spent[way] += seconds_on(CLOCK_MONOTONIC) - before;
		}
	}
	for (int way = 0; way < WAY_COUNT; way++)
		printf("%s\"%s\": %f", way ? ", " : "{", names[way], spent[way]);
	puts("}");
	return 0;
}

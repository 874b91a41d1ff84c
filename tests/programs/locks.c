/* locks KIND SECONDS: threads that wait for a lock which another holds. The holder works as long
 * outside the lock as inside it. KIND is asleep, running or rwlock. Or it is forged: a futex of its
 * own beside a bystander's id, which looks like a mutex that the bystander holds. Or garbled: a
 * mutex whose owner is garbage. */
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static const char *kind;
static double end;

static int is(const char *name)
{
	return strcmp(kind, name) == 0;
}

INLINE void work(void)
{
	if (is("running"))
		SPIN(0.002);
	else
		usleep(2000);
	STAY();
}

static KEEP void holds(void)
{
	is("rwlock") ? pthread_rwlock_wrlock(&rwlock) : pthread_mutex_lock(&mutex);
	work();
	is("rwlock") ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex);
	STAY();
}

static KEEP void rests(void)
{
	work();
}

static KEEP void waits(void)
{
	if (is("forged")) {
		syscall(SYS_futex, &mutex, FUTEX_WAIT_PRIVATE, 2, &(struct timespec){ 0, 20000000 });
	} else if (is("rwlock")) {
		pthread_rwlock_rdlock(&rwlock);
		pthread_rwlock_unlock(&rwlock);
	} else {
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
	}
	STAY();
}

static void *waiter(void *unused)
{
	while (seconds_on(CLOCK_MONOTONIC) < end) {
		usleep(1000);
		waits();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	if (argc < 3)
		return 2;
	kind = argv[1];
	end = seconds_on(CLOCK_MONOTONIC) + strtod(argv[2], NULL);
	if (is("forged"))
		memcpy(&mutex, (int[]){ 2, 0, gettid(), 1 }, 4 * sizeof(int));
	if (is("garbled"))
		pthread_mutex_lock(&mutex);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, waiter, NULL);
	for (long round = 0; seconds_on(CLOCK_MONOTONIC) < end; round++) {
		if (is("garbled"))
			mutex.__data.__owner = (int[]){ getppid(), -1, 1, INT_MAX, 4000000 }[round % 5];
		else if (!is("forged"))
			holds();
		rests();
	}
	if (is("garbled"))
		pthread_mutex_unlock(&mutex);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

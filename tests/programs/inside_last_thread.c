/* Profiles itself with libtakibi after its first thread has exited, and writes takibi.tkb. */
#include <pthread.h>
#include <stdlib.h>
#include <takibi.h>

#include "spin.h"

static KEEP void busy(void)
{
	SPIN(0.3);
}

static KEEP void *last(void *first)
{
	if (pthread_join(*(pthread_t *)first, NULL) != 0)
		exit(1);
	SPIN(0.05); /* a join returns a moment before the kernel is done with the thread */
	if (!tk_start(NULL))
		exit(1);
	busy();
	exit(!tk_write(tk_stop(), "takibi.tkb"));
}

int main(void)
{
	static pthread_t first;
	pthread_t thread;

	first = pthread_self();
	if (pthread_create(&thread, NULL, last, &first) != 0)
		return 1;
	pthread_exit(NULL);
}

/* libtakibi stands in for libc's two ways to start a thread, so that each thread is sampled from
 * its first instruction. While there is no recording, the calls go straight to libc. */
#include <dlfcn.h>
#include <pthread.h>
#include <threads.h>

#include "source/signal/self.h"

#define EXPORTED __attribute__((visibility("default")))

struct start {
	void *(*posix_run)(void *);
	thrd_start_t c11_run;
	void *argument;
};

static struct {
	pthread_once_t once;
	typeof(pthread_create) *posix_create;
	typeof(thrd_create) *c11_create;
} libc = { PTHREAD_ONCE_INIT };

static void find_libc(void)
{
	libc.posix_create = dlsym(RTLD_NEXT, "pthread_create");
	libc.c11_create = dlsym(RTLD_NEXT, "thrd_create");
}

/* NULL if the thread is to start as it is. */
static struct start *new_start(struct start start)
{
	struct start *copy = tk_self_is_open() ? malloc(sizeof(*copy)) : NULL;

	pthread_once(&libc.once, find_libc);
	if (copy)
		*copy = start;
	return copy;
}

/* Each ends in a tail call, so that stacks do not show it. */
static void *run_posix(void *pointer)
{
	struct start start = *(struct start *)pointer;

	free(pointer);
	tk_self_add_thread();
	return start.posix_run(start.argument);
}

static int run_c11(void *pointer)
{
	struct start start = *(struct start *)pointer;

	free(pointer);
	tk_self_add_thread();
	return start.c11_run(start.argument);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names. */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                            void *argument)
{
	struct start *start = new_start((struct start){ .posix_run = run, .argument = argument });

	if (!start)
		return libc.posix_create(thread, attr, run, argument);
	int code = libc.posix_create(thread, attr, run_posix, start);
	if (code)
		free(start);
	return code;
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
	struct start *start = new_start((struct start){ .c11_run = run, .argument = argument });

	if (!start)
		return libc.c11_create(thread, run, argument);
	int code = libc.c11_create(thread, run_c11, start);
	if (code != thrd_success)
		free(start);
	return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

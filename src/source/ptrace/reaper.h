/* Reaps traced threads that have died, for a tracer that cannot. An exec kills the other threads of
 * its process and waits for them to be reaped, holding a lock that PTRACE_SEIZE needs. So a tracer
 * that has one thread and asks for another would wait for ever, and the target with it. Any of a
 * tracer's threads may reap, and this is one for that alone. The calls are for the tracer. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "process/procfs.h"

struct tk_reaper {
	pthread_mutex_t lock;
	tk_pids tids;
	bool is_running;
	pthread_t thread;
	sem_t end;
};

#define TK_REAPER_EMPTY \
	{ \
		PTHREAD_MUTEX_INITIALIZER \
	}

/* For a traced thread that is not the first of its process. False if it cannot be watched. */
bool tk_reaper_watch(struct tk_reaper *reaper, pid_t tid);
/* Once it is no longer traced. */
void tk_reaper_forget(struct tk_reaper *reaper, pid_t tid);
void tk_reaper_clear(struct tk_reaper *reaper);

/* Keeps a stop of takibi, by Ctrl-Z or SIGSTOP, from holding up a thread that it traces: only the
 * tracer can let that thread go, and no process can catch SIGSTOP.
 *
 * The guard is a small process outside our job. It traces one idle thread of ours, and so hears at
 * once of a stop. If a thread of the target is attached just then, it runs our threads on until
 * that has been let go, and they stop again. The calls are for the tracing thread. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, it is closed. */
struct tk_stop_guard {
	struct tk_stop_guard_shared *shared;
	pid_t pid;
	pthread_t idler;
	pid_t idler_tid;
	sem_t has_started;
	sem_t may_end;
};

/* False, with errno set, if its thread or its process cannot be started. */
bool tk_stop_guard_open(struct tk_stop_guard *guard);
void tk_stop_guard_close(struct tk_stop_guard *guard);

/* To be called before attaching to a thread. False if we are being stopped, and must not. */
bool tk_stop_guard_hold(struct tk_stop_guard *guard);
/* Once for each hold that was granted, when the thread is no longer ours. */
void tk_stop_guard_release(struct tk_stop_guard *guard);

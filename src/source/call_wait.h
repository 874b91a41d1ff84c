/* What a system call waits for, from its arguments. Nothing here needs root, or can hang on a file
 * system that does not answer. Any thread. */
#pragma once

#include "event/wait.h"
#include "process/thread.h"
#include "unwind/snapshot.h"

/* A thread that is in the call, or has just been. */
struct tk_waiting_call {
	pid_t pid;
	pid_t tid;
	char state; /* as in its stat file */
	const struct tk_sleep_point *point;
	/* For a call that has ended: a copy of its stack, since the arguments there are gone. Its
	 * descriptor may be another file's by now, so it gets no path. Otherwise NULL. */
	const struct tk_memory *stack;
};

/* Fills a zeroed wait. */
void tk_explain_call(const struct tk_waiting_call *call, struct tk_wait *wait);

/* For a call that still waits: fills a zeroed holder if its futex looks like a part of one of
 * glibc's locks. */
void tk_find_futex_holder(const struct tk_waiting_call *call, struct tk_holder *holder);

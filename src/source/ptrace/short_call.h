/* A ptrace stop ends a blocking transfer as a signal would: a large write to a full pipe returns
 * what it has written so far. A program without signal handlers need not expect that, and nothing
 * shows beforehand that a running thread is inside such a call. So the thread is made to transfer
 * the rest, and the program sees one whole call. Only the tracing thread may call this. */
#pragma once

#include "source/stack_copy.h"
#include "source/tracee.h"

/* For a stopped thread, before it is let go. It does nothing unless the stop has cut a call short.
 * `signal` is the one that the thread is about to be handed, or 0. */
void tk_finish_short_call(pid_t pid, pid_t tid, const struct tk_tracee *tracee, int signal,
                          const struct tk_stack_hints *hints);

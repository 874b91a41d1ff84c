/* Tells when a thread must not be stopped because a child of its own might exit.
 *
 * The kernel does not discard an ignored signal that is meant for a traced thread. It hands it to
 * another thread, whose epoll_wait then fails with EINTR. The one such signal that can be seen
 * coming is SIGCHLD: from a child that is awake, or from one that the thread is forking as we
 * attach. Nothing shows a fork that is under way, so a thread that has just had a child is taken to
 * be making the next. One thread at a time. */
#pragma once

#include "source/threads.h"

/* For one thread. Zeroed, nothing has been seen. */
struct tk_children {
	uint64_t print;          /* a hash of their ids */
	uint64_t reaped_faults;  /* as in struct tk_stat; it grows with each child of any thread */
	uint64_t reaped_ns;      /* when that was last seen to grow */
	uint64_t forking_ns;     /* when they last changed, or one was awake */
	uint64_t forking_run_ns; /* the same on the thread's CPU clock */
};

/* For each poll that has checked the thread. */
void tk_children_watch(struct tk_children *children, const struct tk_followed *thread);

/* Just before a stop. `stat` is the thread's, freshly read. */
bool tk_children_might_exit(struct tk_children *children, const struct tk_followed *thread,
                            const struct tk_stat *stat);

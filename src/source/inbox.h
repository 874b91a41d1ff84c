/* The common part of the sources whose events the program's own threads make, in a process that
 * records itself. Such a source keeps a static inbox, and its `open` calls tk_inbox_open(). Any
 * thread may add to it, but no signal handler. */
#pragma once

#include <pthread.h>

#include "source/source.h"

struct tk_inbox {
	struct tk_source source;
	pthread_mutex_t lock;
	_Atomic pid_t pid; /* 0 while it is closed */
	struct tk_events events;
};

#define TK_INBOX_CLOSED \
	{ \
		.lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct tk_source *tk_inbox_open(struct tk_inbox *inbox, struct tk_source_metric metric);
/* These two are members for the source's ops. */
void tk_inbox_close(struct tk_source *source);
void tk_inbox_collect(struct tk_source *source, struct tk_events *events);

static inline bool tk_inbox_is_open(const struct tk_inbox *inbox)
{
	return inbox->pid;
}

/* Takes the event, and gives it this process's id and the time. NULL counts as a lost sample. It is
 * left out if the inbox is closed, or if `most` events are waiting. */
void tk_inbox_add(struct tk_inbox *inbox, struct tk_event *event, size_t most);

/* For a forked child: forgets the parent's events. */
void tk_inbox_after_fork(struct tk_inbox *inbox);

/* What a command watches: a child that it launches, or running processes, with perhaps a child as
 * their timer. It also deals with the signals that end the watch. Main thread only. */
#pragma once

#include <signal.h>

#include "cli/options/options.h"
#include "process/launch.h"
#include "record/options.h"

/* Starts as TK_TARGET_EMPTY. */
struct tk_target {
	struct tk_scope scope;
	char **command;       /* NULL if there is none */
	bool keeps_arguments; /* in the description */
	bool has_user;
	struct tk_user user;

	struct tk_child child;
	int child_fd; /* readable once it has exited, where the kernel has such a thing */
	int signal_fd;
	/* As we got them, for each child. */
	sigset_t signal_mask;
	struct sigaction signal_actions[3];
	struct rlimit file_limit;
	struct tk_buffer description;
};

#define TK_TARGET_EMPTY \
	{ \
		.child_fd = -1, .signal_fd = -1 \
	}

void tk_target_clear(struct tk_target *target);

/* -p, --user and --arguments; and --container, --cgroup and -a. */
struct tk_option_group tk_target_options(struct tk_target *target);
struct tk_option_group tk_target_wide_options(struct tk_target *target);
/* As -a does. */
void tk_target_take_all(struct tk_target *target);
/* Takes the words that follow the options. */
bool tk_target_settle(struct tk_target *target, char **words, struct tk_error *err);

static inline bool tk_target_is_launched(const struct tk_target *target)
{
	return target->scope.kind == TK_SCOPE_LAUNCH;
}

/* Forks the child, if there is to be one, and holds it back. From here on signals come through
 * tk_target_wait(), and our limit on open files is as high as it goes. Call it while there is
 * only one thread; again after tk_target_finish(), for another run. */
bool tk_target_prepare(struct tk_target *target, struct tk_error *err);

/* Says what is to be recorded, once it is prepared. */
void tk_target_fill_options(struct tk_target *target, struct tk_record_options *wanted);

/* Lets the child run. Returns 0, or the status to exit with after reporting why not. */
int tk_target_run(struct tk_target *target);

enum tk_news {
	TK_NEWS_NONE,
	TK_NEWS_ENDED,    /* the child has exited, or all of the processes have */
	TK_NEWS_SIGNAL,   /* we were asked to stop, and so was the child */
	TK_NEWS_READABLE, /* other_fd is */
};

/* Waits for at most a tenth of a second. other_fd may be -1. */
enum tk_news tk_target_wait(struct tk_target *target, int other_fd);

/* The same, for after the target has ended: never TK_NEWS_ENDED. */
enum tk_news tk_target_wait_for_signal(struct tk_target *target, int other_fd);

/* Waits for a launched child, and returns its status. Ends a timer, and returns 0. usage may be
 * NULL. */
int tk_target_finish(struct tk_target *target, struct rusage *usage);

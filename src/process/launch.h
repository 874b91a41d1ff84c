/* Running a command in two steps, so that samplers can be attached between its fork and its exec.
 * The child has the signal mask, signal actions and limits that we had at the fork. For a process
 * that has one thread at that moment. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "process/user.h"

struct tk_child {
	pid_t pid; /* 0 if there is none */
	int link;
	const char *command;
};

/* Looks for it as execvp() would. An O_PATH descriptor, or -1. */
int tk_find_program(const char *word);

/* Forks a child that waits for tk_child_run(). If we die first, it exits. user may be NULL. */
bool tk_child_prepare(struct tk_child *child, char *const argv[], const struct tk_user *user,
                      struct tk_error *err);

/* Returns once the exec has worked or failed. err->code is then ENOENT for a missing command. */
bool tk_child_run(struct tk_child *child, struct tk_error *err);

/* Waits for the end, and returns the status as a shell gives it: 128+N for signal N. A child that
 * was never run exits at once. usage may be NULL. */
int tk_child_wait(struct tk_child *child, struct rusage *usage);

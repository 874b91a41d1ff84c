/* How the program speaks to the user: messages, results and exit statuses. Only src/cli prints and
 * exits. Main thread only. */
#pragma once

#include "base/error.h"
#include "base/table.h"

enum tk_exit {
	TK_EXIT_OK = 0,
	TK_EXIT_FAILURE = 1,
	TK_EXIT_USAGE = 2,
	TK_EXIT_REGRESSION = 3,
	/* Commands that pass on another's status keep their own apart, as env and timeout do. */
	TK_EXIT_OWN_FAILURE = 125,
	TK_EXIT_CANNOT_RUN = 126,
	TK_EXIT_NOT_FOUND = 127,
};

/* These write to standard error, and are safe for names that came from a target. */
void tk_complain(const struct tk_error *err);
void tk_say(const char *format, ...) TK_PRINTF(1);
void tk_say_warnings(const struct tk_strings *warnings);

/* For standard output. The first is for a command that prints much, before it starts. */
void tk_buffer_results(void);
bool tk_flush_results(struct tk_error *err);

/* Complains, and yields the status. */
int tk_exit_with(const struct tk_error *err, int status);

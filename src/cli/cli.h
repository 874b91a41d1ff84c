/* The commands, and how they speak to the user. This folder alone prints and exits. Main thread
 * only. */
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

struct tk_command {
	const char *name;
	const char *purpose;
	/* argv[0] is the command's name, or its script's. */
	int (*run)(int argc, char **argv);
	const char *script; /* a link to takibi of this name, with or without .pl, runs it; or NULL */
};

extern const struct tk_command tk_command_record;
extern const struct tk_command tk_command_report;
extern const struct tk_command tk_command_diff;
extern const struct tk_command tk_command_serve;
extern const struct tk_command tk_command_top;
extern const struct tk_command tk_command_stat;
extern const struct tk_command tk_command_doctor;
extern const struct tk_command tk_command_agent;
extern const struct tk_command tk_command_push;
extern const struct tk_command tk_command_script;
extern const struct tk_command tk_command_collapse;
extern const struct tk_command tk_command_flamegraph;

/* Runs `record`. Whenever the recording gets a name, it writes that and a NUL to name_fd, unless
 * that is -1. */
int tk_record_and_tell(int argc, char **argv, int name_fd);

const char *tk_command_name(const char *name_or_script);

/* These write to standard error, and are safe for names that came from a target. */
void tk_complain(const struct tk_error *err);
void tk_say(const char *format, ...) TK_PRINTF(1);
void tk_say_warnings(const struct tk_strings *warnings);

/* For standard output. The first is for a command that prints much, before it starts. */
void tk_buffer_results(void);
bool tk_flush_results(struct tk_error *err);

/* Complains, and yields the status. */
int tk_exit_with(const struct tk_error *err, int status);

/* The commands, each of which has a file of its name here. Main thread only. */
#pragma once

#include "cli/options/options.h"

/* In the order of the help, up to a NULL. */
extern const struct tk_command *const tk_commands[];

extern const struct tk_command tk_command_record;
extern const struct tk_command tk_command_report;
extern const struct tk_command tk_command_annotate;
extern const struct tk_command tk_command_diff;
extern const struct tk_command tk_command_compare;
extern const struct tk_command tk_command_serve;
extern const struct tk_command tk_command_top;
extern const struct tk_command tk_command_stat;
extern const struct tk_command tk_command_list;
extern const struct tk_command tk_command_doctor;
extern const struct tk_command tk_command_agent;
extern const struct tk_command tk_command_push;
extern const struct tk_command tk_command_script;
extern const struct tk_command tk_command_collapse;
extern const struct tk_command tk_command_flamegraph;

/* Runs `record`. Whenever the recording gets a name, it writes that and a NUL to name_fd, unless
 * that is -1. */
int tk_record_and_tell(struct tk_invocation *call, int name_fd);

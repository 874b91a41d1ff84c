#include "cli/commands/commands.h"

const struct tk_command *const tk_commands[] = {
	&tk_command_record,  &tk_command_report,   &tk_command_annotate,   &tk_command_diff,
	&tk_command_compare, &tk_command_serve,    &tk_command_top,        &tk_command_stat,
	&tk_command_list,    &tk_command_doctor,   &tk_command_agent,      &tk_command_push,
	&tk_command_script,  &tk_command_collapse, &tk_command_flamegraph, NULL,
};

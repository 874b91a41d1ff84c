/* Launching JVMs with the flags that make them tell which inlined method each instruction is from.
 * Main thread only. */
#pragma once

#include "cli/options/target.h"

enum tk_inlining {
	TK_INLINING_IF_JAVA, /* if the command itself is java */
	TK_INLINING_EVERYWHERE,
	TK_INLINING_NEVER,
};

/* Zeroed, it is the default. */
struct tk_java_launch {
	enum tk_inlining inlining;
	char *agent_flag; /* borrowed; for a command that is java, or NULL */
	TK_VEC(char *) command;
};

void tk_java_launch_clear(struct tk_java_launch *launch);

bool tk_is_java_command(const struct tk_target *target);

/* Changes our environment, or gives the settled target a command that `launch` owns. */
bool tk_java_launch_settle(struct tk_java_launch *launch, struct tk_target *target,
                           struct tk_error *err);

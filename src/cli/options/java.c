#include "cli/options/java.h"

#include "base/text.h"

#define UNLOCK "-XX:+UnlockDiagnosticVMOptions"
#define FLAG "-XX:+DebugNonSafepoints"
#define VARIABLE "JAVA_TOOL_OPTIONS"

void tk_java_launch_clear(struct tk_java_launch *launch)
{
	tk_vec_clear(&launch->command);
}

bool tk_is_java_command(const struct tk_target *target)
{
	return tk_target_is_launched(target) && strcmp(tk_basename(target->command[0]), "java") == 0;
}

static bool set_variable(const struct tk_target *target, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer options = { 0 };

	if (!tk_target_is_launched(target))
		return tk_fail(err, 0,
		               "--java-inlining needs a command to launch: a running JVM keeps its flags");
	tk_buffer_printf(&options, UNLOCK " " FLAG " %s", getenv(VARIABLE) ?: "");
	return (!options.failed && setenv(VARIABLE, tk_buffer_string(&options), 1) == 0) ||
	       tk_fail_memory(err);
}

/* Either way ours come first, so that the user's own overrule them. */
bool tk_java_launch_settle(struct tk_java_launch *launch, struct tk_target *target,
                           struct tk_error *err)
{
	if (launch->inlining == TK_INLINING_EVERYWHERE && !set_variable(target, err))
		return false;
	if (!tk_is_java_command(target))
		return true;
	char **word = target->command;
	bool ok = tk_vec_push(&launch->command, *word) &&
	          (!launch->agent_flag || tk_vec_push(&launch->command, launch->agent_flag)) &&
	          (launch->inlining != TK_INLINING_IF_JAVA ||
	           (tk_vec_push(&launch->command, UNLOCK) && tk_vec_push(&launch->command, FLAG)));
	do
		word++;
	while (ok && (ok = tk_vec_push(&launch->command, *word)) && *word);
	target->command = launch->command.at;
	return ok || tk_fail_memory(err);
}

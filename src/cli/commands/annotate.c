/* `report --asm`, under perf's name for it. */
#include "cli/commands/commands.h"
#include "cli/io/inputs.h"
#include "cli/io/outputs.h"
#include "cli/io/printing.h"
#include "cli/say.h"

struct annotate {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	struct tk_printing printing;
	const char *input;
};

enum {
	JSON = TK_LONG_ONLY,
	STDIO,
};

static const char usage[] =
	"Usage: takibi annotate [-i FILE] [FUNCTION] [OPTIONS]\n\n"
	"Prints a function's instructions, with their cost, source lines and jumps. With no FUNCTION\n"
	"it takes the hottest. The default FILE is the newer of takibi.tkb and perf.data.";

static const char *const examples[] = {
	"annotate",
	"annotate -i perf.data parse_line",
	NULL,
};

static const struct tk_option options[] = {
	{ 'i', "input", "FILE", "the profile to read" },
	{ 's', "symbol", "FUNCTION", "the same as FUNCTION" },
	{ JSON, "json", NULL, "print JSON" },
	{ STDIO, "stdio", NULL, "as for perf; takibi always prints text" },
	{ 0 },
};

static void annotate_clear(struct annotate *a)
{
	tk_inputs_clear(&a->inputs);
	tk_outputs_clear(&a->outputs);
	tk_printing_clear(&a->printing);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct annotate *a = context;

	if (id == 's' && a->printing.functions.text)
		return tk_fail(err, 0, "give one function, or a regular expression for several");
	if (id == 's')
		tk_printing_set_functions(&a->printing, argument);
	if (id == 'i')
		a->input = argument;
	a->printing.summary.listing.as_json |= id == JSON;
	return true;
}

/* A word that names a file is the profile. */
static bool settle(struct annotate *a, char **words, struct tk_error *err)
{
	for (; *words; words++) {
		bool is_input = !a->input && strpbrk(*words, "./") && access(*words, F_OK) == 0;

		if (!take(a, is_input ? 'i' : 's', *words, err))
			return false;
	}
	return tk_printing_choose(&a->printing, "asm", err) &&
	       tk_printing_settle(&a->printing, &a->inputs, &a->outputs, err);
}

static int run(struct tk_invocation *call)
{
	tk_auto(annotate_clear) struct annotate a = { 0 };
	struct tk_option_group groups[] = {
		{ options, take, &a },
		tk_reading_options(&a.inputs.reading),
		tk_inputs_options(&a.inputs),
		tk_outputs_source_options(&a.outputs),
		{ 0 },
	};
	struct tk_error err = { 0 };

	if (!tk_parse_options(call, groups) || !settle(&a, call->words, &call->err))
		return tk_exit_early(call);
	char *names[] = { (char *)(a.input ?: tk_usual_input()), NULL };
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(&a.inputs, names, &a.outputs.options.view, &err);
	if (!profile || !tk_outputs_suit(&a.outputs, profile, &err) ||
	    !tk_printing_print(&a.printing, profile, &a.outputs.options, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return a.inputs.reading.was_damaged ? TK_EXIT_FAILURE : TK_EXIT_OK;
}

const struct tk_command tk_command_annotate = {
	"annotate", "print a function's instructions, with what each costs", run, usage, examples,
};

#include <signal.h>

#include "cli/commands/commands.h"
#include "cli/io/printing.h"
#include "cli/say.h"

struct report {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	struct tk_printing printing;
	TK_VEC(char *) names;
};

static const char usage[] =
	"Usage: takibi report [FILE|DIR...] [OPTIONS]\n\n"
	"Says where a profile's time goes, or converts it. Several are merged. FILE is a recording,\n"
	"perf.data or another profiler's file, or - for standard input.\n"
	"The default is the newer of takibi.tkb and perf.data. '-o -' prints folded stacks.";

static const char *const examples[] = {
	"report --sort total",
	"report --callers parse --depth 5",
	"report perf.data -o flame.svg",
	"report /var/lib/takibi --since 03:10 --until 03:15",
	NULL,
};

static const struct tk_option options[] = {
	{ 'i', "input", "FILE", "the same as FILE" },
	{ 0 },
};

static void report_clear(struct report *report)
{
	tk_inputs_clear(&report->inputs);
	tk_outputs_clear(&report->outputs);
	tk_printing_clear(&report->printing);
	tk_vec_clear(&report->names);
}

static bool take(void *context, __attribute__((unused)) int id, const char *argument,
                 struct tk_error *err)
{
	return tk_vec_push(&((struct report *)context)->names, (char *)argument) || tk_fail_memory(err);
}

/* perf's -g may have a value, which arrives here as a word. */
static bool settle(struct report *report, char **words, struct tk_error *err)
{
	bool ok = true;

	for (; *words; words++) {
		if (!report->printing.graph || access(*words, F_OK) == 0 ||
		    !tk_printing_take_call_graph(&report->printing, *words))
			ok &= tk_vec_push(&report->names, *words);
	}
	if (!ok || (!report->names.len && !tk_vec_push(&report->names, tk_usual_input())) ||
	    !tk_vec_push(&report->names, NULL))
		return tk_fail_memory(err);
	return tk_printing_settle(&report->printing, &report->inputs, &report->outputs, err);
}

static int carry_out(struct report *report)
{
	struct tk_outputs *outputs = &report->outputs;
	struct tk_error err = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(&report->inputs, report->names.at, &outputs->options.view, &err);

	if (!profile || !tk_outputs_suit(outputs, profile, &err) ||
	    (report->printing.is_wanted &&
	     !tk_printing_print(&report->printing, profile, &outputs->options, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (!tk_outputs_hold_all_events(outputs))
		tk_say_other_events(profile, &outputs->options.view);
	outputs->readers = report->inputs.reading.readers;
	bool written = tk_outputs_write(outputs, profile, NULL);
	written &= tk_outputs_announce(outputs);
	return written && !report->inputs.reading.was_damaged ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

static int run(struct tk_invocation *call)
{
	tk_auto(report_clear) struct report report = { 0 };
	struct tk_option_group groups[] = {
		{ options, take, &report },
		tk_printing_options(&report.printing),
		tk_reading_options(&report.inputs.reading),
		tk_inputs_options(&report.inputs),
		tk_outputs_options(&report.outputs),
		tk_outputs_view_options(&report.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&report, call->words, &call->err))
		return tk_exit_early(call);
	signal(SIGXFSZ, SIG_IGN);
	return carry_out(&report);
}

const struct tk_command tk_command_report = {
	"report", "summarise, merge, filter or convert profiles", run, usage, examples,
};

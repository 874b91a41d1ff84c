#include <signal.h>

#include "cli/commands/commands.h"
#include "cli/io/inputs.h"
#include "cli/io/outputs.h"
#include "cli/say.h"
#include "report/listings.h"
#include "report/summary.h"

#define DEFAULT_LIMIT 20
#define DEFAULT_LEAST_PERCENT 0.5

struct report {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	TK_VEC(char *) names;
	int listing; /* the option that chose one, or 0 */
	struct tk_pattern functions;
	double least_percent;
	unsigned list; /* an enum tk_list */
	bool by_total;
	bool has_limit;
	uint64_t limit;
};

enum {
	JSON = TK_LONG_ONLY,
	TREE,
	CALLERS,
	SOURCE,
	SORT,
	LEAST,
	LIST,
};

static const char usage[] =
	"Usage: takibi report [FILE|DIR...] [OPTIONS]\n\n"
	"Lists the hottest functions of a profile, or converts it. Several are merged. FILE is a\n"
	"recording, perf.data, perf script text, folded stacks or pprof, or - for standard input.\n"
	"The default is the newer of takibi.tkb and perf.data. '-o -' prints folded stacks.";

static const char *const examples[] = {
	"report --sort total",
	"report perf.data -o flame.svg",
	"report /var/lib/takibi --since 03:10 --until 03:15",
	NULL,
};

static const struct tk_option options[] = {
	{ 'i', "input", "FILE", "the same as FILE" },
	{ JSON, "json", NULL, "print the summary and all functions as JSON" },
	{ LIST, "list", "functions|waits|locks|memory",
	  "list only that; waits and locks need wall mode" },
	{ 'n', "limit", "N", "list N rows, or all for 0 (default: 20)" },
	{ SORT, "sort", "self|total", "what to rank by (default: self)" },
	{ TREE, "tree", NULL, "print the call tree" },
	{ LEAST, "min-percent", "PERCENT", "leave smaller calls out of the tree (default: 0.5)" },
	{ CALLERS, "callers", "FUNCTION", "print what calls it, and what it calls" },
	{ SOURCE, "source", "FUNCTION", "print its source, with what each line costs" },
	{ 0 },
};

static void report_clear(struct report *report)
{
	tk_inputs_clear(&report->inputs);
	tk_outputs_clear(&report->outputs);
	tk_vec_clear(&report->names);
	tk_pattern_clear(&report->functions);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct report *report = context;

	switch (id) {
	case 'i':
		return tk_vec_push(&report->names, (char *)argument) || tk_fail_memory(err);
	case 'n':
		report->has_limit = true;
		return tk_parse_count(argument, 0, UINT32_MAX, &report->limit, err);
	case SORT:
		return tk_parse_rank(argument, &report->by_total, err);
	case LIST:
		if (!tk_parse_choice(argument,
		                     (const char *[]){ "functions", "waits", "locks", "memory", NULL },
		                     &report->list, err))
			return false;
		report->list += TK_LIST_FUNCTIONS;
		return true;
	case LEAST:
		return tk_parse_percent(argument, &report->least_percent, err);
	default:
		if (report->listing && report->listing != id)
			return tk_fail(err, 0, "give only one of --json, --tree, --callers and --source");
		report->listing = id;
		return id == JSON || id == TREE || tk_pattern_set(&report->functions, argument, err);
	}
}

static bool settle(struct report *report, char **words, struct tk_error *err)
{
	bool ok = *words || report->names.len || tk_vec_push(&report->names, tk_usual_input());

	do
		ok &= tk_vec_push(&report->names, *words);
	while (*words++);
	if (!ok)
		return tk_fail_memory(err);
	if (report->list && report->listing && report->listing != JSON)
		return tk_fail(err, 0, "give only one of --list, --tree, --callers and --source");
	report->inputs.filter.spares_holders = report->list == TK_LIST_LOCKS;
	if (!report->has_limit && report->listing != JSON)
		report->limit = DEFAULT_LIMIT;
	return tk_outputs_settle(&report->outputs, report->listing || report->list, err);
}

static bool summarise(const struct report *report, const struct tk_profile *profile,
                      struct tk_error *err)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { report->list };

	if (!tk_summary_build(&summary, profile, &report->outputs.options.view, err))
		return false;
	if (report->list == TK_LIST_MEMORY && !tk_summary_fact(&summary, TK_FACT_HAS_BLOCKS))
		return tk_fail(err, 0, "it has no memory to list\nRecord with -e alloc.");
	if ((report->list == TK_LIST_WAITS || report->list == TK_LIST_LOCKS) &&
	    tk_metric_mode(summary.metric) == TK_MODE_CPU)
		return tk_fail(err, 0, "%s has no waits to list\nRecord with --mode wall.",
		               tk_metric_what(profile, summary.metric));
	if (report->by_total)
		tk_ranking_sort_by_total(&summary.ranking);
	if (!(report->listing ? tk_summary_print_json
	                      : tk_summary_print)(&summary, report->limit ?: SIZE_MAX, stdout, err) ||
	    !tk_flush_results(err))
		return false;
	if (!report->listing)
		tk_say_warnings(&summary.warnings);
	return true;
}

static bool print(const struct report *report, const struct tk_profile *profile,
                  struct tk_error *err)
{
	const struct tk_write_options *how = &report->outputs.options;

	switch (report->listing) {
	case TREE:
		return tk_list_tree(profile, &how->view, report->least_percent, stdout, err) &&
		       tk_flush_results(err);
	case CALLERS:
		return tk_list_callers(profile, &how->view, &report->functions, stdout, err) &&
		       tk_flush_results(err);
	case SOURCE:
		return tk_list_source(profile, how, &report->functions, stdout, err) &&
		       tk_flush_results(err);
	default:
		return (!report->listing && !report->list && report->outputs.list.len) ||
		       summarise(report, profile, err);
	}
}

static int carry_out(struct report *report, char **names)
{
	struct tk_error err = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(&report->inputs, names, &report->outputs.options.view, &err);

	if (!profile || !tk_outputs_suit(&report->outputs, profile, &err) ||
	    !print(report, profile, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if ((report->listing && report->listing != JSON) ||
	    !tk_outputs_hold_all_events(&report->outputs))
		tk_say_other_events(profile, &report->outputs.options.view);
	report->outputs.readers = report->inputs.reading.readers;
	bool written = tk_outputs_write(&report->outputs, profile, NULL);
	written &= tk_outputs_announce(&report->outputs);
	return written && !report->inputs.reading.was_damaged ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

static int run(struct tk_invocation *call)
{
	tk_auto(report_clear) struct report report = { .least_percent = DEFAULT_LEAST_PERCENT };
	struct tk_option_group groups[] = {
		{ options, take, &report },
		tk_reading_options(&report.inputs.reading),
		tk_inputs_options(&report.inputs),
		tk_outputs_options(&report.outputs),
		tk_outputs_view_options(&report.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&report, call->words, &call->err))
		return tk_exit_early(call);
	signal(SIGXFSZ, SIG_IGN);
	return carry_out(&report, report.names.at);
}

const struct tk_command tk_command_report = {
	"report", "summarise, merge, filter or convert profiles", run, usage, examples,
};

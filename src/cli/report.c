#include <signal.h>

#include "cli/cli.h"
#include "cli/outputs.h"
#include "cli/summary.h"
#include "record/rename.h"

#define DEFAULT_LIMIT 20

struct report {
	const char *input;
	struct tk_outputs outputs;
	TK_VEC(const char *) debug_folders;
	bool json;
	bool has_mode;
	enum tk_mode mode;
	bool by_total;
	bool has_limit;
	uint64_t limit;
};

enum {
	JSON = TK_LONG_ONLY,
	SORT,
	MODE,
	DEBUG_DIR,
};

static const char usage[] = "Usage: takibi report [FILE] [OPTIONS]\n\n"
							"Lists the hottest functions of a recording, or converts it. FILE is "
							"takibi.tkb by default, and\n"
							"- is standard input. '-o -' writes folded stacks to standard output.";

static const struct tk_option options[] = {
	{ JSON, "json", NULL, "print the summary and all functions as JSON" },
	{ 'n', "limit", "N", "list N functions, or all for 0 (default: 20)" },
	{ SORT, "sort", "WHAT", "rank by self (the default) or total" },
	{ MODE, "mode", "MODE", "of a wall recording, keep only cpu or offcpu" },
	{ DEBUG_DIR, "debug-dir", "DIR", "name stripped code from the files in DIR; may be repeated" },
	{ 0 },
};

static void report_clear(struct report *report)
{
	tk_outputs_clear(&report->outputs);
	tk_vec_clear(&report->debug_folders);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct report *report = context;
	unsigned choice;

	switch (id) {
	case MODE:
		return report->has_mode = tk_parse_mode(argument, &report->mode, err);
	case JSON:
		return report->json = true;
	case 'n':
		report->has_limit = true;
		return tk_parse_count(argument, 0, UINT32_MAX, &report->limit, err);
	case SORT:
		if (!tk_parse_choice(argument, (const char *[]){ "self", "total", NULL }, &choice, err))
			return false;
		report->by_total = choice;
		return true;
	default:
		return tk_vec_push(&report->debug_folders, argument) || tk_fail_memory(err);
	}
}

static bool settle(struct report *report, char **words, struct tk_error *err)
{
	struct tk_outputs *outputs = &report->outputs;

	if (words[0] && words[1])
		return tk_fail(err, 0, "report takes one recording, and '%s' is a second", words[1]);
	report->input = words[0] ?: "takibi.tkb";
	if (outputs->format && !outputs->list.len && !tk_outputs_add(outputs, "-", err))
		return false;
	if (report->json && tk_outputs_named(outputs, "-"))
		return tk_fail(err, 0, "--json and another output cannot both go to standard output");
	if (!report->has_limit && !report->json)
		report->limit = DEFAULT_LIMIT;
	return tk_outputs_choose_formats(outputs, err);
}

static enum tk_read_result read_input(const char *name, struct tk_profile *profile,
                                      struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	bool is_standard = strcmp(name, "-") == 0;

	if (!(is_standard ? tk_buffer_add_fd(&bytes, STDIN_FILENO)
	                  : tk_buffer_add_file(&bytes, name))) {
		tk_error_set(err, errno, "cannot read %s", name);
		if (err->code == ENOENT)
			tk_error_advise(err, "'takibi record -- COMMAND' makes a recording.");
		return TK_READ_FAILED;
	}
	enum tk_read_result result = tk_format_read(profile, tk_buffer_reader(&bytes), err);
	if (result != TK_READ_WHOLE)
		tk_error_wrap(err, "%s", is_standard ? "standard input" : name);
	return result;
}

static bool narrow(const struct report *report, struct tk_profile *profile, struct tk_error *err)
{
	if (report->outputs.wants_time && !tk_profile_measures_time(profile))
		return tk_fail(err, 0, "the recording counts %s, and has no time to weigh by",
		               tk_profile_what(profile));
	return !report->has_mode || tk_profile_narrow(profile, report->mode, err);
}

static bool add_names(const struct report *report, struct tk_profile *profile, struct tk_error *err)
{
	for (size_t i = 0; i < report->debug_folders.len; i++) {
		size_t matched = 0;

		if (!tk_name_from_folder(profile, report->debug_folders.at[i], &matched, err))
			return false;
		if (!matched)
			tk_say("warning: no file in %s has symbols and the build-id of a recorded binary",
			       report->debug_folders.at[i]);
	}
	tk_profile_name_the_rest(profile);
	return !profile->failed || tk_fail_memory(err);
}

static bool summarise(const struct report *report, const struct tk_profile *profile,
                      struct tk_error *err)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { 0 };
	size_t limit = report->limit ?: SIZE_MAX;

	if (!tk_summary_build(&summary, profile, &report->outputs.options.view, err))
		return false;
	if (report->by_total)
		tk_ranking_sort_by_total(&summary.ranking);
	(report->json ? tk_summary_print_json : tk_summary_print)(&summary, limit, stdout);
	if (fflush(stdout) != 0 || ferror(stdout))
		return tk_fail(err, errno, "cannot write to standard output");
	if (!report->json)
		tk_summary_print_warnings(&summary);
	return true;
}

static int carry_out(struct report *report)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	struct tk_error err = { .message = "out of memory" };
	enum tk_read_result result =
		profile ? read_input(report->input, profile, &err) : TK_READ_FAILED;

	if (result == TK_READ_FAILED || (result == TK_READ_DAMAGED && profile->samples.len <= 1))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (result != TK_READ_WHOLE)
		tk_say("%s%s\nWhat follows is from the part before that.",
		       result == TK_READ_UNFINISHED ? "warning: " : "", err.message);
	if (!narrow(report, profile, &err) || !add_names(report, profile, &err) ||
	    ((report->json || !report->outputs.list.len) && !summarise(report, profile, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	bool written = tk_outputs_write(&report->outputs, profile, NULL);
	tk_outputs_announce(&report->outputs);
	return written && result != TK_READ_DAMAGED ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
	tk_auto(report_clear) struct report report = { 0 };
	struct tk_syntax syntax = {
		usage,
		.groups = { { options, take, &report }, tk_outputs_options(&report.outputs) },
	};
	struct tk_error err = { 0 };
	char **words;
	enum tk_parsed parsed = tk_parse_options(&syntax, argc, argv, &words);

	if (parsed != TK_PARSED)
		return parsed == TK_PARSED_HELP ? TK_EXIT_OK : TK_EXIT_USAGE;
	if (!settle(&report, words, &err)) {
		tk_complain_of_usage(argv[0], &err);
		return TK_EXIT_USAGE;
	}
	signal(SIGXFSZ, SIG_IGN);
	return carry_out(&report);
}

const struct tk_command tk_command_report = {
	"report",
	"summarise a recording, or turn it into a flame graph or folded stacks",
	run,
};

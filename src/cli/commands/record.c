#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/io/outputs.h"
#include "cli/io/progress.h"
#include "cli/io/recording_file.h"
#include "cli/options/alloc.h"
#include "cli/options/sampling.h"
#include "cli/options/target.h"
#include "cli/say.h"
#include "record/recorder.h"
#include "report/summary.h"

#define HOTTEST_FUNCTIONS 5
/* After a signal, so that the command's way out is in the profile. */
#define GRACE_NS TK_SECOND
#define PATIENCE_NS TK_SECOND

struct record {
	struct tk_record_options options;
	struct tk_target target;
	struct tk_java_launch java;
	struct tk_alloc_choice alloc;
	struct tk_outputs outputs;
	struct tk_output *recording;
	struct tk_output *usual_page; /* NULL if the user named the outputs */
	bool has_usual_recording;
	int name_fd; /* is told the recording's name; or -1 */
	struct tk_progress_line line;
	bool is_quiet;
	bool was_signalled;
};

enum {
	CALL_GRAPH = TK_LONG_ONLY,
};

static const char usage[] =
	"Usage: takibi record [OPTIONS] -- COMMAND...\n"
	"       takibi record [OPTIONS] -p PID[,PID] | --container NAME | --cgroup PATH | -a\n\n"
	"Samples a program with all its threads and children, and writes takibi.tkb and takibi.html.\n"
	"With -o it writes those files instead, and takibi.tkb if none of them is a recording.";

static const char *const examples[] = {
	"record -- ./server --port 8080",
	"record -p 1234 -d 30 -o flame.svg",
	"record -e alloc -- ./server",
	"record --mode wall --container web",
	NULL,
};

static const struct tk_option options[] = {
	{ 'F', "frequency", "HZ",
	  "samples a second, or max (default: 999; 199 with ptrace; 99 in wall mode)" },
	{ 0 },
};

static const struct tk_option perf_options[] = {
	{ 't', "tid", "TID[,TID]", "attach to these threads alone" },
	{ 'q', "quiet", NULL, "print nothing but errors" },
	{ 'g', "stacks", NULL, "as for perf; takibi always records whole stacks" },
	{ CALL_GRAPH, "call-graph", "METHOD", "fp, dwarf[,SIZE] or lbr: likewise" },
	{ 0 },
};

static bool take_threads(struct record *record, const char *list, struct tk_error *err)
{
	struct tk_option_group target = tk_target_options(&record->target);

	if (!target.take(target.context, 'p', list, err))
		return false;
	for (char *end; *list; list = end + !!*end) {
		if (!tk_vec_push(&record->options.threads, (pid_t)strtol(list, &end, 10)))
			return tk_fail_memory(err);
	}
	return true;
}

static bool take_perf_option(void *context, int id, const char *argument, struct tk_error *err)
{
	tk_auto_free char *copy = id == CALL_GRAPH ? strdup(argument) : NULL;
	char *size = copy;
	unsigned method;
	uint64_t bytes;

	if (id == 'q')
		return ((struct record *)context)->is_quiet = true;
	if (id != CALL_GRAPH)
		return id == 'g' || take_threads(context, argument, err);
	if (!copy)
		return tk_fail_memory(err);
	return tk_parse_choice(strsep(&size, ","), (const char *[]){ "fp", "dwarf", "lbr", NULL },
	                       &method, err) &&
	       (!size || tk_parse_count(size, 1, UINT32_MAX, &bytes, err));
}

static void record_clear(struct record *record)
{
	tk_vec_clear(&record->options.threads);
	tk_outputs_clear(&record->outputs);
	tk_target_clear(&record->target);
	tk_java_launch_clear(&record->java);
	tk_alloc_choice_clear(&record->alloc);
}

static bool is_named_for_perf(const char *path)
{
	return tk_ends_with(path, ".data") ||
	       (strstr(tk_basename(path), "perf.data") && !tk_format_for_path(path, NULL));
}

static bool settle_outputs(struct record *record, struct tk_error *err)
{
	struct tk_outputs *outputs = &record->outputs;

	if (tk_outputs_named(outputs, "-")) {
		tk_error_set(err, 0, "record leaves standard output to the command");
		tk_error_advise(err, "Record first, and then run 'takibi report -o -'.");
		return false;
	}
	if (!outputs->list.len && outputs->format)
		return tk_fail(err, 0, "--format needs a file to write, with -o");
	for (size_t i = 0; !outputs->format && i < outputs->list.len; i++) {
		if (is_named_for_perf(outputs->list.at[i].file.name))
			outputs->list.at[i].format = &tk_format_tkb;
	}
	bool has_usual_page = !outputs->list.len;
	if ((has_usual_page && !tk_outputs_add(outputs, "takibi.html", err)) ||
	    !tk_outputs_choose_formats(outputs, err))
		return false;
	record->has_usual_recording = !tk_outputs_recording(outputs);
	if (record->has_usual_recording &&
	    !(tk_outputs_add(outputs, "takibi.tkb", err) && tk_outputs_choose_formats(outputs, err)))
		return false;
	record->recording = tk_outputs_recording(outputs);
	record->usual_page = has_usual_page ? outputs->list.at : NULL;
	return tk_outputs_check_heeded(outputs, TK_HEEDS_TREE, "the summary", err);
}

static bool settle(struct record *record, char **words, struct tk_error *err)
{
	return tk_sampling_settle(&record->options, record->outputs.wants_time, err) &&
	       tk_target_settle(&record->target, words, err) &&
	       tk_alloc_choice_settle(&record->alloc, &record->options, &record->target, &record->java,
	                              err) &&
	       tk_java_launch_settle(&record->java, &record->target, err) &&
	       settle_outputs(record, err);
}

static struct tk_recorder *begin(struct record *record, struct tk_error *err)
{
	struct tk_target *target = &record->target;
	struct tk_file *file = &record->recording->file;

	if ((record->has_usual_recording &&
	     !tk_recording_choose_folder(&record->outputs, record->recording, err)) ||
	    !tk_outputs_check(&record->outputs, err) || !tk_target_prepare(target, err))
		return NULL;
	tk_target_fill_options(target, &record->options);
	if (target->scope.pids.len)
		tk_source_places_enter(&record->outputs.places, target->scope.pids.at[0]);
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder =
		tk_recorder_new(&record->options, err);
	if (!recorder || (file->fd < 0 && !tk_file_open(file, err)) ||
	    !tk_recorder_start(recorder, file->fd, err))
		return NULL;
	return tk_move(recorder);
}

static void show_progress(struct record *record, struct tk_recorder *recorder)
{
	struct tk_progress progress = tk_recorder_progress(recorder);
	char lost[64] = "";

	if (record->is_quiet)
		return;
	if (progress.lost_samples)
		snprintf(lost, sizeof(lost), ", %s lost", tk_grouped(progress.lost_samples).text);
	if (progress.sampling)
		tk_progress_show(&record->line, "takibi: %.1f s, %s samples%s%s",
		                 tk_seconds(progress.elapsed_ns), tk_grouped(progress.samples).text, lost,
		                 record->target.command ? "" : " (Ctrl-C to finish)");
	else
		tk_progress_show(&record->line, "takibi: waiting out the delay");
}

static void watch(struct record *record, struct tk_recorder *recorder)
{
	for (uint64_t deadline_ns = UINT64_MAX; tk_now_ns() < deadline_ns;) {
		enum tk_news news = tk_target_wait(&record->target, tk_recorder_done_fd(recorder));

		record->was_signalled |= news == TK_NEWS_SIGNAL;
		if (news == TK_NEWS_NONE)
			show_progress(record, recorder);
		else if (news == TK_NEWS_SIGNAL && tk_target_is_launched(&record->target) &&
		         deadline_ns == UINT64_MAX)
			deadline_ns = tk_now_ns() + GRACE_NS;
		else
			return;
	}
}

static void wait_for_names(struct record *record, struct tk_recorder *recorder)
{
	uint64_t patient_until_ns = tk_now_ns() + PATIENCE_NS;
	enum tk_news news;

	tk_recorder_stop(recorder);
	while ((news = tk_target_wait_for_signal(&record->target, tk_recorder_done_fd(recorder))) !=
	       TK_NEWS_READABLE) {
		bool is_slow = tk_now_ns() > patient_until_ns;

		/* Only someone at a terminal can be asked for a second signal. */
		if (news == TK_NEWS_SIGNAL || (is_slow && record->was_signalled && !isatty(STDERR_FILENO)))
			tk_recorder_hurry(recorder);
		if (is_slow && !record->is_quiet)
			tk_progress_show(&record->line, "takibi: naming frames (Ctrl-C skips downloads)");
	}
	tk_progress_erase(&record->line);
}

static void tell_name(const struct record *record)
{
	const char *name = record->recording->file.name;

	if (record->name_fd >= 0)
		(void)!write(record->name_fd, name, strlen(name) + 1);
}

/* Only once the command runs, so that a mistyped one does not push the last recording aside. */
static bool place_recording(struct record *record)
{
	struct tk_file *file = &record->recording->file;
	struct tk_error err = { 0 };
	bool ok = tk_file_place(file, true, &err);

	if (!ok) {
		tk_say("%s\nThe recording is %s.", err.message, file->temporary);
		tk_file_set_name(file, &err, "%s", file->temporary);
		free(tk_move(file->temporary));
	}
	tell_name(record);
	/* The page's name goes with the recording's. */
	if (record->usual_page)
		record->usual_page->file.replacing = file->number ? TK_REPLACE_NONE : TK_REPLACE_ANY;
	if (record->usual_page && file->number)
		ok &= tk_file_set_name(&record->usual_page->file, &err, "takibi-%u.html", file->number);
	return ok;
}

static bool conclude(struct record *record, struct tk_recorder *recorder)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { 0 };
	struct tk_output *recording = record->recording;
	struct tk_error err = { 0 };

	recording->is_written = tk_recorder_finish(recorder, &err);
	if (!recording->is_written)
		tk_say("cannot finish %s: %s\nIt holds what was sampled until then.", recording->file.name,
		       err.message);
	struct tk_profile *profile = tk_recorder_profile(recorder);
	record->outputs.readers = tk_readers_of(recording->file.fd);
	bool ok = tk_recording_secure(&record->outputs, recording, profile);
	tell_name(record);
	tk_outputs_prepare(&record->outputs, profile);
	ok &= tk_outputs_write(&record->outputs, profile, recording);
	if (record->is_quiet)
		return ok;
	if (!tk_summary_build(&summary, profile, &record->outputs.options.view, &err))
		return tk_exit_with(&err, false);
	fputc('\n', stderr);
	if (!tk_summary_print(&summary, HOTTEST_FUNCTIONS, stderr, &err))
		return tk_exit_with(&err, false);
	fputc('\n', stderr);
	tk_say_warnings(&summary.warnings);
	ok &= tk_outputs_announce(&record->outputs);
	if (recording->is_written && is_named_for_perf(recording->file.name))
		tk_say("note: %s is a takibi recording, which perf cannot read\n"
		       "'takibi script -i FILE' and 'takibi report -i FILE' can.",
		       recording->file.name);
	return ok;
}

static int carry_out(struct record *record)
{
	struct tk_error err = { 0 };
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder = begin(record, &err);

	if (!recorder)
		return tk_exit_with(&err, TK_EXIT_OWN_FAILURE);
	int status = tk_target_run(&record->target);
	if (status)
		return status;
	bool ok = place_recording(record);
	record->line.shares_terminal = record->target.command;
	watch(record, recorder);
	wait_for_names(record, recorder);
	ok &= conclude(record, recorder);
	tk_recorder_free(tk_move(recorder));
	for (size_t i = 0; i < record->outputs.list.len; i++)
		tk_file_close(&record->outputs.list.at[i].file);
	status = tk_target_finish(&record->target, NULL);
	return ok ? status : TK_EXIT_OWN_FAILURE;
}

int tk_record_and_tell(struct tk_invocation *call, int name_fd)
{
	tk_auto(record_clear) struct record record = { .target = TK_TARGET_EMPTY,
		                                           .alloc = TK_ALLOC_CHOICE_USUAL,
		                                           .name_fd = name_fd };
	struct tk_option_group groups[] = {
		tk_target_options(&record.target),
		tk_target_wide_options(&record.target),
		{ options, tk_sampling_take, &record.options },
		tk_sampling_options(&record.options),
		tk_alloc_choice_options(&record.alloc),
		{ perf_options, take_perf_option, &record },
		tk_sampling_java_options(&record.java),
		tk_outputs_options(&record.outputs),
		tk_outputs_view_options(&record.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&record, call->words, &call->err))
		return tk_exit_early(call);
	return carry_out(&record);
}

static int run(struct tk_invocation *call)
{
	return tk_record_and_tell(call, -1);
}

const struct tk_command tk_command_record = {
	"record",
	"sample a command or running processes, and write a recording and a flame graph",
	run,
	usage,
	examples,
	.ends_with_command = true,
	.passes_status_on = true,
};

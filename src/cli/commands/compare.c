#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/io/progress.h"
#include "cli/options/alloc.h"
#include "cli/options/sampling.h"
#include "cli/say.h"
#include "record/recorder.h"

#define MOST_RUNS 1000
/* With no -r, it stops at the first of these counts at which the verdict is clear. */
static const size_t looks[] = { 5, 7, 10, 14, 20 };
/* From here it also stops if nothing suggests that more runs would make it so. */
#define ENOUGH_RUNS 10

struct compare {
	struct tk_comparison comparison;
	struct tk_record_options options;
	struct tk_target target;
	struct tk_java_launch java;
	struct tk_alloc_choice alloc;
	uint64_t runs; /* 0 for as many as it takes */
	uint64_t warmups;
	char *commands[2][4];
	struct tk_buffer scripts[2];
	TK_VEC(struct tk_profile *) profiles[2];
	struct tk_progress_line line;
};

enum {
	WARMUP = TK_LONG_ONLY,
};

static const char usage[] =
	"Usage: takibi compare [OPTIONS] 'OLD COMMAND' 'NEW COMMAND'\n\n"
	"Runs two shell commands by turns, and says whether the second is slower, and which functions\n"
	"are to blame. A change counts only if it stands out from the spread between runs.";

static const char *const examples[] = {
	"compare './old input.txt' './new input.txt'",
	"compare --fail-above 3 -o verdict.md ./main-bench ./branch-bench",
	NULL,
};

static const struct tk_option options[] = {
	{ 'r', "runs", "N", "run each N times (default: 5, and up to 20 while it is not clear)" },
	{ WARMUP, "warmup", "N", "first run each N times, and leave those out" },
	{ 0 },
};

static const struct tk_option rate_options[] = {
	{ 'F', "frequency", "HZ", "samples a second (default: as for record)" },
	{ 0 },
};

static void compare_clear(struct compare *c)
{
	for (int side = 0; side < 2; side++) {
		while (c->profiles[side].len)
			tk_profile_free(c->profiles[side].at[--c->profiles[side].len]);
		tk_vec_clear(&c->profiles[side]);
		tk_buffer_clear(&c->scripts[side]);
	}
	tk_comparison_clear(&c->comparison);
	tk_target_clear(&c->target);
	tk_java_launch_clear(&c->java);
	tk_alloc_choice_clear(&c->alloc);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct compare *c = context;

	return id == 'r' ? tk_parse_count(argument, 2, MOST_RUNS, &c->runs, err)
	                 : tk_parse_count(argument, 0, MOST_RUNS, &c->warmups, err);
}

/* A command's output would bury the verdict, and its input would not last for all the runs. */
static bool settle(struct compare *c, char **words, struct tk_error *err)
{
	if (!words[0] || !words[1] || words[2])
		return tk_fail(err, 0, "compare takes two commands, each in quotes: the old and the new");
	for (int side = 0; side < 2; side++) {
		tk_buffer_add_string(&c->comparison.names[side], words[side]);
		tk_buffer_printf(&c->scripts[side], "exec </dev/null >/dev/null; %s", words[side]);
		c->commands[side][0] = "/bin/sh";
		c->commands[side][1] = "-c";
		c->commands[side][2] = (char *)tk_buffer_string(&c->scripts[side]);
	}
	if (c->options.duration_ns)
		return tk_fail(err, 0, "compare runs each command to its end: leave out -d");
	return tk_sampling_settle(&c->options, c->comparison.outputs.wants_time, err) &&
	       tk_target_settle(&c->target, c->commands[0], err) &&
	       tk_alloc_choice_settle(&c->alloc, &c->options, &c->target, &c->java, err) &&
	       tk_java_launch_settle(&c->java, &c->target, err) &&
	       tk_comparison_settle(&c->comparison, true, err);
}

static struct tk_profile *record_run(struct compare *c, int side, struct tk_error *err)
{
	struct tk_target *target = &c->target;
	enum tk_news news;

	target->command = c->commands[side];
	if (!tk_target_prepare(target, err))
		return NULL;
	tk_target_fill_options(target, &c->options);
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder =
		tk_recorder_new(&c->options, err);
	if (!recorder || !tk_recorder_start(recorder, -1, err) || !tk_child_run(&target->child, err))
		return NULL;
	uint64_t start_ns = tk_now_ns();
	while ((news = tk_target_wait(target, -1)) == TK_NEWS_NONE)
		continue;
	uint64_t elapsed_ns = tk_now_ns() - start_ns;
	if (news == TK_NEWS_SIGNAL)
		tk_recorder_hurry(recorder);
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_recorder_finish(recorder, err) ? tk_recorder_take_profile(recorder) : NULL;
	tk_recorder_free(tk_move(recorder));
	int status = tk_target_finish(target, NULL);
	if (news == TK_NEWS_SIGNAL)
		tk_error_set(err, 0, "stopped before there was a verdict");
	else if (status)
		tk_error_set(err, 0, "'%s' exited with %d, so there is no verdict",
		             tk_buffer_string(&c->comparison.names[side]), status);
	if (news == TK_NEWS_SIGNAL || status || !profile)
		return NULL;
	tk_profile_replace_number(profile, TK_FACT_DURATION, elapsed_ns);
	return tk_move(profile);
}

/* The side that goes first changes each time, so that a drift of the machine favours neither. */
static bool run_both(struct compare *c, bool counts, struct tk_error *err)
{
	size_t done = c->profiles[0].len;

	if (counts)
		tk_progress_show(&c->line, "takibi: run %zu of each", done + 1);
	for (size_t turn = 0; turn < 2; turn++) {
		int side = (int)((done + turn) % 2);
		tk_auto(tk_profile_free_local) struct tk_profile *profile = record_run(c, side, err);

		if (!profile)
			return false;
		if (counts &&
		    !tk_vec_push(&c->profiles[side], profile)) /* NOLINT(bugprone-sizeof-expression) */
			return tk_fail_memory(err);
		profile = counts ? NULL : profile;
	}
	return true;
}

static struct tk_profile *judge(struct compare *c, struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *both = tk_profile_new();
	bool ok = both || tk_fail_memory(err);

	tk_diff_clear(&c->comparison.diff);
	for (int side = 0; side < 2; side++) {
		for (size_t i = 0; ok && i < c->profiles[side].len; i++)
			ok = tk_diff_add_run(&c->comparison.diff, both, c->profiles[side].at[i], side, err);
	}
	if (ok)
		c->comparison.outputs.options.view.metric = tk_profile_default_metric(both);
	return ok && tk_comparison_build(&c->comparison, both, err) ? tk_move(both) : NULL;
}

static bool is_clear(const struct tk_diff *diff, size_t runs)
{
	bool is_explained = diff->verdict != TK_SLOWER || diff->is_only_elapsed || diff->culprit_count;

	if (diff->verdict != TK_INCONCLUSIVE && is_explained)
		return true;
	return runs >= ENOUGH_RUNS && !diff->has_suspects;
}

static struct tk_profile *measure(struct compare *c, struct tk_error *err)
{
	for (size_t i = 0; i < c->warmups; i++) {
		if (!run_both(c, false, err))
			return NULL;
	}
	for (size_t look = 0;; look++) {
		size_t runs = c->runs ?: looks[look];

		while (c->profiles[0].len < runs) {
			if (!run_both(c, true, err))
				return NULL;
		}
		tk_auto(tk_profile_free_local) struct tk_profile *both = judge(c, err);
		if (!both || c->runs || look + 1 == TK_COUNT(looks) || is_clear(&c->comparison.diff, runs))
			return tk_move(both);
	}
}

static int run(struct tk_invocation *call)
{
	tk_auto(compare_clear) struct compare c = { .target = TK_TARGET_EMPTY,
		                                        .alloc = TK_ALLOC_CHOICE_USUAL,
		                                        .line.shares_terminal = true };
	struct tk_option_group groups[] = {
		{ options, take, &c },
		tk_comparison_options(&c.comparison),
		{ rate_options, tk_sampling_take, &c.options },
		tk_sampling_options(&c.options),
		tk_alloc_choice_options(&c.alloc),
		tk_sampling_java_options(&c.java),
		tk_outputs_options(&c.comparison.outputs),
		tk_outputs_view_options(&c.comparison.outputs),
		{ 0 },
	};
	struct tk_error err = { 0 };

	if (!tk_parse_options(call, groups) || !settle(&c, call->words, &call->err))
		return tk_exit_early(call);
	tk_auto(tk_profile_free_local) struct tk_profile *both =
		tk_outputs_check(&c.comparison.outputs, &err) ? measure(&c, &err) : NULL;
	tk_progress_erase(&c.line);
	return both ? tk_comparison_conclude(&c.comparison, both) : tk_exit_with(&err, TK_EXIT_FAILURE);
}

const struct tk_command tk_command_compare = {
	"compare", "run two commands by turns, and say what got slower", run, usage, examples,
};

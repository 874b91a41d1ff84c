/* It tries what `record` would, short of sampling, so the two cannot disagree. */
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/target.h"
#include "cli/say.h"
#include "process/permissions.h"
#include "record/recorder.h"
#include "stat/meter.h"

static const char usage[] =
	"Usage: takibi doctor [-p PID[,PID]]\n\n"
	"Says which samplers work here, for a command or for these processes, and what would make the\n"
	"others work. It changes nothing.";

static const char *const examples[] = {
	"doctor -p 1234",
	NULL,
};

static const struct tk_option options[] = {
	{ 'p', "pid", "PID[,PID]", "ask about running processes" },
	{ 0 },
};

static void show(const char *what, bool works, const char *text)
{
	tk_auto_free char *copy = strdup(text);

	printf("%-18s %s", what, works ? "works" : "no");
	const char *before = ": ";
	for (char *rest = *text ? copy : NULL, *line; (line = strsep(&rest, "\n"));) {
		fputs(before, stdout);
		tk_text_write(stdout, line, TK_ESCAPE_PLAIN);
		before = "\n                   ";
	}
	putchar('\n');
}

/* Attaches as `record` would with that sampler, or with none, and returns the name of the one that
 * it got. */
static const char *try_sampler(const struct tk_target *target, const struct tk_sampler *sampler)
{
	struct tk_record_options wanted = { .sampler = sampler, .scope = &target->scope };
	struct tk_error err = { 0 };

	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder = tk_recorder_new(&wanted, &err);
	if (sampler && recorder)
		show(sampler->name, true, tk_recorder_sees_kernel(recorder) ? "" : "without kernel frames");
	else if (sampler)
		show(sampler->name, false, err.message);
	return recorder ? tk_recorder_sampler_name(recorder) : NULL;
}

static void check_wall_mode(const struct tk_target *target)
{
	struct tk_error err = { 0 };
	bool works = true;

	for (size_t i = 0; works && i < target->scope.pids.len; i++)
		works = tk_may_trace(target->scope.pids.at[i], false, &err) || err.code == ESRCH;
	show("wall mode", works, works ? "" : err.message);
}

static void check_hardware_counters(void)
{
	struct tk_meter meter = { 0 };
	struct tk_error err = { 0 };
	bool works =
		tk_counter_find(&meter.counter, "cycles", &err) && tk_meter_add(&meter, 0, false, &err);

	tk_meter_close(&meter);
	*strchrnul(err.message, '\n') = '\0';
	show("hardware counters", works, works ? "" : err.message);
}

static int examine(struct tk_target *target)
{
	struct tk_error err = { 0 };

	if (!tk_target_prepare(target, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	for (size_t i = 0; tk_samplers[i]; i++)
		try_sampler(target, tk_samplers[i]);
	const char *best = try_sampler(target, NULL);
	putchar('\n');
	check_wall_mode(target);
	check_hardware_counters();
	if (best)
		printf("\n'takibi record' will use %s.\n", best);
	else
		puts("\nNo sampler works here.");
	return best ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

static int run(struct tk_invocation *call)
{
	tk_auto(tk_target_clear) struct tk_target target = TK_TARGET_EMPTY;
	struct tk_option_group groups[] = { tk_target_options(&target), { 0 } };
	/* A child to try the samplers on. It never gets as far as its exec. */
	char *stand_in[] = { "true", NULL };

	groups[0].options = options;
	if (!tk_parse_options(call, groups))
		return tk_exit_early(call);
	char **words = call->words;
	if (*words)
		tk_error_set(&call->err, 0, "doctor takes only options, not '%s'", *words);
	if (*words || !tk_target_settle(&target, target.scope.kind ? words : stand_in, &call->err))
		return tk_exit_early(call);
	return examine(&target);
}

const struct tk_command tk_command_doctor = {
	"doctor", "say which samplers work here, and how to get the others", run, usage, examples,
};

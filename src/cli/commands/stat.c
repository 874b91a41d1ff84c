#include <fcntl.h>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/commands/stat_measure.h"
#include "cli/say.h"

#define MAX_RUNS 1000000
#define LONGEST_INTERVAL_MS 86400000

enum {
	JSON = TK_LONG_ONLY,
	DETAILED,
};

static const char usage[] = "Usage: takibi stat [OPTIONS] -- COMMAND...\n"
							"       takibi stat [OPTIONS] -p PID[,PID] [-- sleep SECONDS]\n\n"
							"Counts what a program uses, with all its threads and children.";

static const char *const examples[] = {
	"stat -r 5 -- make",
	"stat -p 1234 -d 10 --json",
	"stat -x, -I 1000 -e page-faults -p 1234",
	NULL,
};

static const struct tk_option options[] = {
	{ 'e', "event", "EVENT[,...]", "count these, in place of the usual hardware counters" },
	{ 'r', "repeat", "N", "run the command N times, and show the spread" },
	{ 'd', "duration", "SECONDS",
	  "with -p, stop after this long; -d without a time is --detailed" },
	{ DETAILED, "detailed", NULL,
	  "count the caches' loads and misses too; twice or thrice for more" },
	{ 'I', "interval-print", "MS", "print what was counted in each interval of this many ms" },
	{ 'x', "field-separator", "TEXT",
	  "print perf's fields, with this between them, to standard error" },
	{ 'o', "output", "FILE", "write the result here, not to standard output" },
	{ JSON, "json", NULL, "print JSON; the command's own output goes to standard error" },
	{ 0 },
};

static void stat_clear(struct tk_stat_command *stat)
{
	tk_fclose_local(&stat->out);
	tk_file_close(&stat->output);
	tk_strings_clear(&stat->event_names);
	tk_target_clear(&stat->target);
}

static const char *keep_text(struct tk_stat_command *stat, const char *text, size_t len)
{
	return tk_strings_get(&stat->event_names, tk_strings_intern(&stat->event_names, text, len));
}

static bool add_event(struct tk_stat_command *stat, const char *spelling, bool asked_for,
                      struct tk_error *err)
{
	struct tk_stat_results *results = &stat->results;
	struct tk_modifiers modifiers = tk_counter_modifiers(spelling);
	struct tk_meter meter = { .user_only = modifiers.skips_kernel,
		                      .kernel_only = modifiers.skips_user };

	if (!tk_counter_find(&meter.counter, keep_text(stat, spelling, modifiers.name_len), err))
		return false;
	for (size_t i = 0; i < results->event_count; i++) {
		const struct tk_meter *other = &results->events[i].meter;

		if (strcmp(other->counter.name, meter.counter.name) == 0 &&
		    other->user_only == meter.user_only && other->kernel_only == meter.kernel_only)
			return true;
	}
	if (results->event_count == TK_STAT_MAX_EVENTS)
		return tk_fail(err, 0, "at most %d events can be counted", TK_STAT_MAX_EVENTS);
	results->events[results->event_count++] =
		(struct tk_stat_event){ meter, asked_for, spelling, spelling[modifiers.name_len] };
	return true;
}

static bool add_events(struct tk_stat_command *stat, const char *list, bool asked_for,
                       struct tk_error *err)
{
	for (const char *rest = list;; rest++) {
		size_t len = strcspn(rest, ",");

		if (!add_event(stat, keep_text(stat, rest, len), asked_for, err))
			return false;
		if (!*(rest += len))
			return true;
	}
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_stat_command *stat = context;

	switch (id) {
	case 'e':
		return add_events(stat, argument, true, err);
	case 'r':
		return tk_parse_count(argument, 1, MAX_RUNS, &stat->runs, err);
	case 'd':
	case DETAILED:
		if (argument && (!*argument || argument[strspn(argument, "d")]))
			return tk_parse_span(argument, &stat->duration_ns, err);
		stat->detail += 1 + strlen(argument ?: "");
		return true;
	case 'I':
		if (!tk_parse_count(argument, 1, LONGEST_INTERVAL_MS, &stat->interval_ns, err))
			return false;
		stat->interval_ns *= TK_MS;
		return true;
	case 'x':
		stat->separator = strcmp(argument, "\\t") == 0 ? "\t" : argument;
		return true;
	case 'o':
		stat->output.name = argument;
		return true;
	default:
		return stat->json = true;
	}
}

/* They are perf's. The usual table has the first four already. */
static bool add_usual_events(struct tk_stat_command *stat, struct tk_error *err)
{
	static const char *const details[] = {
		"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
		("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
		 "iTLB-load-misses"),
		"L1-dcache-prefetches,L1-dcache-prefetch-misses",
	};
	bool ok =
		stat->results.event_count ||
		((!tk_stat_prints_rows(stat) ||
	      add_events(stat, "task-clock,context-switches,cpu-migrations,page-faults", false, err)) &&
	     add_events(stat, "cycles,instructions,branches,branch-misses", false, err));

	for (size_t i = 0; ok && i < TK_MIN(stat->detail, TK_COUNT(details)); i++)
		ok = add_events(stat, details[i], false, err);
	return ok;
}

static bool settle(struct tk_stat_command *stat, char **words, struct tk_error *err)
{
	if (!tk_target_settle(&stat->target, words, err))
		return false;
	if (tk_target_is_launched(&stat->target) ? stat->duration_ns : stat->runs > 1)
		return tk_fail(err, 0, "-d is for -p, and -r is for a command");
	if (stat->json && tk_stat_prints_rows(stat))
		return tk_fail(err, 0, "--json goes with neither -x nor -I");
	if (stat->interval_ns && stat->runs > 1)
		return tk_fail(err, 0, "give either -I or -r");
	stat->results.target = tk_buffer_string(&stat->target.description);
	return tk_counter_find(&stat->migrations.counter, "cpu-migrations", err) &&
	       add_usual_events(stat, err);
}

static bool write_results(struct tk_stat_command *stat, struct tk_error *err)
{
	if (!tk_stat_prints_rows(stat))
		(stat->json ? tk_stat_print_json : tk_stat_print)(&stat->results, stat->out);
	else if (!stat->interval_ns)
		tk_stat_print_fields(&stat->results, stat->separator, stat->out);
	if (fflush(stat->out) != 0 || ferror(stat->out))
		return tk_fail(err, errno, "cannot write the result");
	return tk_file_place(&stat->output, false, err);
}

/* Scripts look for perf's fields on standard error. Intervals are to be read as they come. */
static bool open_output(struct tk_stat_command *stat, struct tk_error *err)
{
	bool is_usual = strcmp(stat->output.name, "-") == 0;

	if (!tk_file_open(&stat->output, err) ||
	    (stat->interval_ns && !tk_file_place(&stat->output, false, err)))
		return false;
	tk_auto_close int fd =
		fcntl(is_usual && stat->separator ? STDERR_FILENO : stat->output.fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0 || !(stat->out = fdopen(fd, "w")))
		return tk_fail(err, errno, "cannot write the result");
	tk_move_fd(&fd);
	if (stat->json && is_usual)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	return true;
}

static int carry_out(struct tk_stat_command *stat)
{
	struct tk_error err = { 0 };

	if (!open_output(stat, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	for (uint64_t run = 0; run < stat->runs && !stat->was_signalled && !stat->results.exit_status;
	     run++) {
		if (!tk_target_prepare(&stat->target, &err))
			return tk_exit_with(&err, TK_EXIT_FAILURE);
		if (!tk_stat_measure(stat))
			return TK_EXIT_FAILURE;
	}
	if (!write_results(stat, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (stat->results.exit_status)
		tk_say("the command exited with status %d", stat->results.exit_status);
	return stat->results.exit_status ? TK_EXIT_FAILURE : TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	tk_auto(stat_clear) struct tk_stat_command stat = {
		.target = TK_TARGET_EMPTY,
		.output = { "-", -1 },
		.runs = 1,
	};
	struct tk_option_group groups[] = { tk_target_options(&stat.target),
		                                { options, take, &stat },
		                                { 0 } };

	if (!tk_parse_options(call, groups) || !settle(&stat, call->words, &call->err))
		return tk_exit_early(call);
	return carry_out(&stat);
}

const struct tk_command tk_command_stat = {
	"stat",
	"count the time, memory, switches and faults that a program takes",
	run,
	usage,
	examples,
	.optional_time = 'd',
	.ends_with_command = true,
};

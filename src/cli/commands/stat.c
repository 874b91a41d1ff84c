#include "cli/commands/stat.h"

#include <sys/timerfd.h>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/io/file.h"
#include "cli/options/target.h"
#include "cli/say.h"

#define MAX_RUNS 1000000
#define LOOK_INTERVAL_NS (90 * TK_MS)

struct stat_command {
	struct tk_target target;
	struct tk_stat_results results;
	struct tk_meter migrations;
	struct tk_strings event_names;
	struct tk_file output;
	uint64_t runs;
	uint64_t duration_ns;
	bool json;
	bool was_signalled;
};

enum {
	JSON = TK_LONG_ONLY
};

static const char usage[] = "Usage: takibi stat [OPTIONS] -- COMMAND...\n"
							"       takibi stat [OPTIONS] -p PID[,PID] [-- sleep SECONDS]\n\n"
							"Counts what a program uses, with all its threads and children.";

static const char *const examples[] = {
	"stat -r 5 -- make",
	"stat -p 1234 -d 10 --json",
	NULL,
};

static const struct tk_option options[] = {
	{ 'e', "event", "EVENT[,...]", "count these, in place of the usual hardware counters" },
	{ 'r', "repeat", "N", "run the command N times, and show the spread" },
	{ 'd', "duration", "SECONDS", "with -p, stop after this long" },
	{ 'o', "output", "FILE", "write the result here, not to standard output" },
	{ JSON, "json", NULL, "print JSON; the command's own output goes to standard error" },
	{ 0 },
};

static void close_counters(struct stat_command *stat)
{
	tk_fds_close(&stat->migrations.fds);
	for (size_t i = 0; i < stat->results.event_count; i++)
		tk_fds_close(&stat->results.events[i].meter.fds);
}

static void stat_clear(struct stat_command *stat)
{
	close_counters(stat);
	tk_file_close(&stat->output);
	tk_strings_clear(&stat->event_names);
	tk_target_clear(&stat->target);
}

static bool add_events(struct stat_command *stat, const char *list, bool asked_for,
                       struct tk_error *err)
{
	struct tk_stat_results *results = &stat->results;

	for (const char *rest = list;; rest++) {
		size_t len = strcspn(rest, ",");
		const char *name =
			tk_strings_get(&stat->event_names, tk_strings_intern(&stat->event_names, rest, len));
		struct tk_counter counter;
		bool is_new = true;

		if (!tk_counter_find(&counter, name, err))
			return false;
		for (size_t i = 0; i < results->event_count; i++)
			is_new &= strcmp(results->events[i].meter.counter.name, counter.name) != 0;
		if (is_new && results->event_count == TK_STAT_MAX_EVENTS)
			return tk_fail(err, 0, "at most %d events can be counted", TK_STAT_MAX_EVENTS);
		if (is_new)
			results->events[results->event_count++] =
				(struct tk_stat_event){ { counter }, asked_for };
		if (!*(rest += len))
			return true;
	}
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct stat_command *stat = context;

	switch (id) {
	case 'e':
		return add_events(stat, argument, true, err);
	case 'r':
		return tk_parse_count(argument, 1, MAX_RUNS, &stat->runs, err);
	case 'd':
		return tk_parse_span(argument, &stat->duration_ns, err);
	case 'o':
		stat->output.name = argument;
		return true;
	default:
		return stat->json = true;
	}
}

static bool settle(struct stat_command *stat, char **words, struct tk_error *err)
{
	if (!tk_target_settle(&stat->target, words, err))
		return false;
	if (tk_target_is_launched(&stat->target) ? stat->duration_ns : stat->runs > 1)
		return tk_fail(err, 0, "-d is for -p, and -r is for a command");
	stat->results.target = tk_buffer_string(&stat->target.description);
	return tk_counter_find(&stat->migrations.counter, "cpu-migrations", err) &&
	       (stat->results.event_count ||
	        add_events(stat, "cycles,instructions,branches,branch-misses", false, err));
}

static void open_meter(struct tk_meter *meter, const tk_pids *tids, bool at_exec,
                       struct tk_error *refusal)
{
	for (size_t i = 0; i < tids->len; i++) {
		if (!tk_meter_add(meter, tids->at[i], at_exec, refusal) && refusal->code != ESRCH) {
			tk_fds_close(&meter->fds);
			return;
		}
	}
}

static void open_counters(struct stat_command *stat, const tk_pids *pids)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	bool at_exec = tk_target_is_launched(&stat->target);
	struct tk_error ignored;

	for (size_t i = 0; i < pids->len; i++)
		tk_proc_threads(pids->at[i], &tids);
	open_meter(&stat->migrations, &tids, at_exec, &ignored);
	for (size_t i = 0; i < stat->results.event_count; i++)
		open_meter(&stat->results.events[i].meter, &tids, at_exec,
		           &stat->results.events[i].refusal);
}

static void add_run(struct stat_command *stat, struct tk_usage *used, uint64_t elapsed_ns)
{
	struct tk_stat_results *results = &stat->results;

	used->at[TK_USAGE_ELAPSED_NS] = elapsed_ns;
	if (stat->migrations.fds.len)
		used->at[TK_USAGE_MIGRATIONS] = tk_meter_read(&stat->migrations);
	for (int i = 0; i < TK_USAGE_COUNT; i++)
		tk_spread_add(&results->usage[i], (double)used->at[i]);
	tk_spread_add(&results->utilisation, tk_percent(used->at[TK_USAGE_CPU_NS], elapsed_ns) / 100);
	for (size_t i = 0; i < results->event_count; i++) {
		if (results->events[i].meter.fds.len)
			tk_spread_add(&results->events[i].spread,
			              (double)tk_meter_read(&results->events[i].meter));
	}
	close_counters(stat);
}

static bool measure_command(struct stat_command *stat)
{
	struct tk_target *target = &stat->target;
	struct rusage child = { 0 };

	open_counters(stat, &target->scope.pids);
	uint64_t start_ns = tk_now_ns();
	if (tk_target_run(target))
		return false;
	for (enum tk_news news; (news = tk_target_wait(target, -1)) != TK_NEWS_ENDED;)
		stat->was_signalled |= news == TK_NEWS_SIGNAL;
	uint64_t elapsed_ns = tk_now_ns() - start_ns;
	uint64_t migrations = tk_usage_migrations(target->child.pid);
	stat->results.exit_status = tk_target_finish(target, &child);
	stat->results.migrations_are_partial = !stat->migrations.fds.len;
	struct tk_usage used = tk_usage_of_child(&child);
	used.at[TK_USAGE_MIGRATIONS] = migrations;
	add_run(stat, &used, elapsed_ns);
	return true;
}

static void look(struct tk_usage_watch *watch, const struct tk_scope *scope, tk_pids *pids)
{
	pids->len = 0;
	tk_scope_list(scope, pids);
	tk_usage_look(watch, pids, TK_MIN(scope->pids.len, pids->len));
}

static bool measure_processes(struct stat_command *stat)
{
	tk_auto(tk_usage_watch_clear) struct tk_usage_watch watch = { 0 };
	tk_auto(tk_vec_clear) tk_pids pids = { 0 };
	tk_auto_close int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	struct tk_target *target = &stat->target;

	look(&watch, &target->scope, &pids);
	uint64_t start_ns = tk_now_ns();
	open_counters(stat, &pids);
	if (tk_target_run(target))
		return false;
	timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = tk_timespec(stat->duration_ns) },
	                NULL);
	/* With very many threads a look takes long, so they get rarer. */
	for (uint64_t next_ns = 0; tk_target_wait(target, timer) == TK_NEWS_NONE;) {
		uint64_t now_ns = tk_now_ns();

		if (now_ns < next_ns)
			continue;
		look(&watch, &target->scope, &pids);
		uint64_t cost_ns = tk_now_ns() - now_ns;
		next_ns = now_ns + TK_MAX(LOOK_INTERVAL_NS, 20 * cost_ns);
	}
	look(&watch, &target->scope, &pids);
	add_run(stat, &watch.gained, tk_now_ns() - start_ns);
	tk_target_finish(target, NULL);
	return true;
}

static bool write_results(struct stat_command *stat, struct tk_error *err)
{
	tk_auto_fclose FILE *out = fdopen(stat->output.fd, "w");

	if (out) {
		stat->output.fd = -1;
		(stat->json ? tk_stat_print_json : tk_stat_print)(&stat->results, out);
	}
	if (!out || fflush(out) != 0 || ferror(out))
		return tk_fail(err, errno, "cannot write the result");
	return tk_file_place(&stat->output, false, err);
}

static int carry_out(struct stat_command *stat)
{
	bool is_launched = tk_target_is_launched(&stat->target);
	struct tk_error err = { 0 };

	if (!tk_file_open(&stat->output, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (stat->json && strcmp(stat->output.name, "-") == 0)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	for (uint64_t run = 0; run < stat->runs && !stat->was_signalled && !stat->results.exit_status;
	     run++) {
		if (!tk_target_prepare(&stat->target, &err))
			return tk_exit_with(&err, TK_EXIT_FAILURE);
		if (!(is_launched ? measure_command : measure_processes)(stat))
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
	tk_auto(stat_clear) struct stat_command stat = {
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
	"stat",   "count the time, memory, switches and faults that a program takes",
	run,      usage,
	examples, .ends_with_command = true,
};

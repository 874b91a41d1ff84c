#include "cli/commands/stat_measure.h"

#include <sys/timerfd.h>

#include "base/clock.h"

#define LOOK_INTERVAL_NS (90 * TK_MS)

static void close_counters(struct tk_stat_command *stat)
{
	tk_meter_close(&stat->migrations);
	for (size_t i = 0; i < stat->results.event_count; i++)
		tk_meter_close(&stat->results.events[i].meter);
}

static void open_meter(struct tk_meter *meter, const tk_pids *tids, bool at_exec,
                       struct tk_error *refusal)
{
	for (size_t i = 0; i < tids->len; i++) {
		if (!tk_meter_add(meter, tids->at[i], at_exec, refusal) && refusal->code != ESRCH) {
			tk_meter_close(meter);
			return;
		}
	}
}

/* What rusage and /proc know of the event, or TK_USAGE_COUNT. */
static enum tk_measurement measurement_of(const struct tk_counter *counter)
{
	if (counter->type != PERF_TYPE_SOFTWARE)
		return TK_USAGE_COUNT;
	switch (counter->config) {
	case PERF_COUNT_SW_CPU_CLOCK:
	case PERF_COUNT_SW_TASK_CLOCK:
		return TK_USAGE_CPU_NS;
	case PERF_COUNT_SW_CONTEXT_SWITCHES:
		return TK_USAGE_SWITCHES;
	case PERF_COUNT_SW_PAGE_FAULTS:
		return TK_USAGE_FAULTS;
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return TK_USAGE_MAJOR_FAULTS;
	default:
		return TK_USAGE_COUNT;
	}
}

static void open_counters(struct tk_stat_command *stat, const tk_pids *pids)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	bool at_exec = tk_target_is_launched(&stat->target);
	struct tk_error ignored;

	for (size_t i = 0; i < pids->len; i++)
		tk_proc_threads(pids->at[i], &tids);
	open_meter(&stat->migrations, &tids, at_exec, &ignored);
	for (size_t i = 0; i < stat->results.event_count; i++) {
		struct tk_stat_event *event = &stat->results.events[i];

		open_meter(&event->meter, &tids, at_exec, &event->refusal);
		event->uses_proc = !event->meter.fds.len && !event->has_modifier &&
		                   tk_stat_prints_rows(stat) &&
		                   measurement_of(&event->meter.counter) != TK_USAGE_COUNT;
	}
}

static struct tk_meter_reading read_event(const struct tk_stat_event *event,
                                          const struct tk_usage *used)
{
	uint64_t cpu_time_ns = used->at[TK_USAGE_CPU_NS];

	if (!event->uses_proc)
		return tk_meter_read(&event->meter);
	return (struct tk_meter_reading){ used->at[measurement_of(&event->meter.counter)], cpu_time_ns,
		                              cpu_time_ns };
}

static void add_run(struct tk_stat_command *stat, struct tk_usage *used, uint64_t elapsed_ns)
{
	struct tk_stat_results *results = &stat->results;

	used->at[TK_USAGE_ELAPSED_NS] = elapsed_ns;
	if (stat->migrations.fds.len)
		used->at[TK_USAGE_MIGRATIONS] = tk_meter_read(&stat->migrations).count;
	for (int i = 0; i < TK_USAGE_COUNT; i++)
		tk_spread_add(&results->usage[i], (double)used->at[i]);
	tk_spread_add(&results->utilisation, tk_percent(used->at[TK_USAGE_CPU_NS], elapsed_ns) / 100);
	for (size_t i = 0; i < results->event_count; i++) {
		struct tk_stat_event *event = &results->events[i];
		struct tk_meter_reading reading = read_event(event, used);

		/* With more events than the CPU has counters, a short run can leave some no turn. */
		if (event->meter.fds.len && reading.enabled_ns && !reading.running_ns)
			tk_error_set(&event->refusal, EBUSY, "the run ended before a counter was free for it");
		else if (event->meter.fds.len || event->uses_proc)
			tk_spread_add(&event->spread, (double)reading.count);
		event->enabled_ns += reading.enabled_ns;
		event->running_ns += reading.running_ns;
	}
	close_counters(stat);
}

/* One run of a command, or the time for which processes are watched. */
struct run {
	struct tk_usage_watch watch;
	tk_pids pids;
	uint64_t start_ns;
	uint64_t printed_ns; /* when the last interval ended */
};

static void run_clear(struct run *run)
{
	tk_usage_watch_clear(&run->watch);
	tk_vec_clear(&run->pids);
}

static void look(struct run *run, const struct tk_scope *scope)
{
	run->pids.len = 0;
	tk_scope_list(scope, &run->pids);
	tk_usage_look(&run->watch, &run->pids, TK_MIN(scope->pids.len, run->pids.len));
}

static void print_interval(struct tk_stat_command *stat, struct run *run)
{
	uint64_t end_ns = tk_now_ns() - run->start_ns;

	if (!run->printed_ns && !stat->separator)
		tk_stat_print_heading(stat->out);
	for (size_t i = 0; i < stat->results.event_count; i++) {
		struct tk_stat_event *event = &stat->results.events[i];
		struct tk_meter_reading now = read_event(event, &run->watch.gained);
		struct tk_meter_reading *then = &event->printed;
		struct tk_stat_row row = {
			event,
			.value = (double)(now.count - TK_MIN(now.count, then->count)),
			.enabled_ns = now.enabled_ns - then->enabled_ns,
			.running_ns = now.running_ns - then->running_ns,
			.elapsed_ns = end_ns - run->printed_ns,
			.cpu_time_ns = now.enabled_ns - then->enabled_ns,
			.end_ns = end_ns,
		};

		row.is_counted =
			event->uses_proc || (event->meter.fds.len && (row.running_ns || !row.enabled_ns));
		tk_stat_print_row(&row, stat->separator, stat->out);
		*then = now;
	}
	run->printed_ns = end_ns;
	fflush(stat->out);
}

static void set_timer(int timer, const struct tk_stat_command *stat, const struct run *run)
{
	uint64_t step_ns = stat->interval_ns;
	uint64_t due_ns = step_ns ? (run->printed_ns / step_ns + 1) * step_ns : UINT64_MAX;

	due_ns = TK_MIN(due_ns, stat->duration_ns ?: UINT64_MAX);
	if (due_ns != UINT64_MAX)
		timerfd_settime(timer, TFD_TIMER_ABSTIME,
		                &(struct itimerspec){ .it_value = tk_timespec(run->start_ns + due_ns) },
		                NULL);
}

/* A command is waited for after a signal too. Its totals come from rusage, without looks. */
static void wait_for_end(struct tk_stat_command *stat, struct run *run, bool needs_looks)
{
	tk_auto_close int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	struct tk_target *target = &stat->target;

	set_timer(timer, stat, run);
	for (uint64_t next_look_ns = 0;;) {
		enum tk_news news = tk_target_wait(target, timer);
		uint64_t now_ns = tk_now_ns();
		bool is_due = news == TK_NEWS_READABLE;

		stat->was_signalled |= news == TK_NEWS_SIGNAL;
		if (news == TK_NEWS_ENDED || (news == TK_NEWS_SIGNAL && !tk_target_is_launched(target)) ||
		    (stat->duration_ns && now_ns - run->start_ns >= stat->duration_ns))
			return;
		if (needs_looks && (is_due || now_ns >= next_look_ns)) {
			uint64_t began_ns = tk_thread_cpu_ns();

			look(run, &target->scope);
			/* With very many threads a look takes long, so they get rarer. */
			uint64_t cost_ns = tk_thread_cpu_ns() - began_ns;
			next_look_ns = now_ns + TK_MAX(LOOK_INTERVAL_NS, 20 * cost_ns);
		}
		if (is_due) {
			print_interval(stat, run);
			set_timer(timer, stat, run);
		}
		/* The target's end is noticed only while the timer is quiet. */
		if (is_due && tk_scope_has_ended(&target->scope))
			return;
	}
}

bool tk_stat_measure(struct tk_stat_command *stat)
{
	tk_auto(run_clear) struct run run = { 0 };
	struct tk_target *target = &stat->target;
	bool is_launched = tk_target_is_launched(target);
	bool needs_looks = !is_launched || stat->interval_ns;
	struct rusage child = { 0 };

	if (needs_looks)
		look(&run, &target->scope);
	run.start_ns = tk_now_ns();
	open_counters(stat, is_launched ? &target->scope.pids : &run.pids);
	run.start_ns = is_launched ? tk_now_ns() : run.start_ns;
	if (tk_target_run(target)) {
		close_counters(stat);
		return false;
	}
	wait_for_end(stat, &run, needs_looks);
	if (needs_looks)
		look(&run, &target->scope);
	if (stat->interval_ns)
		print_interval(stat, &run);
	uint64_t elapsed_ns = tk_now_ns() - run.start_ns;
	if (!is_launched) {
		add_run(stat, &run.watch.gained, elapsed_ns);
		tk_target_finish(target, NULL);
		return true;
	}
	uint64_t migrations = tk_usage_migrations(target->child.pid);
	stat->results.exit_status = tk_target_finish(target, &child);
	stat->results.migrations_are_partial = !stat->migrations.fds.len;
	struct tk_usage used = tk_usage_of_child(&child);
	used.at[TK_USAGE_MIGRATIONS] = migrations;
	add_run(stat, &used, elapsed_ns);
	return true;
}

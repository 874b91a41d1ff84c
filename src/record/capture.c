#include "record/capture.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/namer.h"
#include "sampler/refusal.h"
#include "unwind/arch/arch.h"

#define WALL_FREQUENCY_HZ 99
#define SHORTEST_TICK_NS 100000
#define LONGEST_BATCH_NS (25 * TK_MS)
#define DRAIN_INTERVAL_NS (50 * TK_MS)
#define REPORT_INTERVAL_NS (400 * TK_MS)
/* For a rolling recorder at a low rate. */
#define MOST_THRIFTY_HZ 100
#define NAP_TICKS 2
#define LONGEST_NAP_NS (100 * TK_MS)
#define THRIFTY_REVIEW_INTERVAL_NS (500 * TK_MS)
/* An event is stamped a moment before it can be read. */
#define STAMP_TO_RING_NS (1 * TK_MS)

void tk_capture_close(struct tk_capture *capture)
{
	struct tk_sampler *sampler = tk_move(capture->drain.sampler);

	if (!sampler)
		return;
	sampler->ops->close(sampler);
	if (capture->options->memo)
		tk_swap(capture->options->memo->capture_lore, capture->drain.residents.lore);
	tk_census_clear(&capture->census);
	tk_drain_clear(&capture->drain);
	tk_roster_clear(&capture->roster);
	tk_waits_clear(&capture->waits);
	tk_parking_clear(&capture->parking);
}

void tk_capture_clear(struct tk_capture *capture)
{
	tk_container_names_clear(&capture->containers);
}

static bool may_read_sleepers(const struct tk_record_options *options, struct tk_error *err)
{
	const struct tk_scope *scope = options->scope;

	for (size_t i = 0; options->mode != TK_MODE_CPU && i < scope->pids.len; i++) {
		if (!tk_may_trace(scope->pids.at[i], false, err) && err->code != ESRCH) {
			tk_error_wrap(err, "cannot read the stacks of sleeping threads");
			return false;
		}
	}
	return true;
}

/* A sampler that would miss a runtime's frames is passed over, if ptrace can take its place. */
static bool suits_runtimes(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_drain *drain = &capture->drain;
	bool has_choice = !options->sampler && tk_counter_is_time(&options->sampling.counter);
	bool has_runtime = options->command && tk_runtime_is_expected(options->command);

	drain->residents.is_on_trial = has_choice && !drain->sampler->ops->follows_recipes;
	/* Those that are there already get their recipes before the first sample. */
	tk_drain_pass_on(drain, tk_now_ns());
	if (!drain->residents.is_on_trial)
		return true;
	drain->residents.is_on_trial = false;
	for (size_t i = 0; i < options->scope->pids.len; i++)
		has_choice &= tk_may_trace(options->scope->pids.at[i], true, NULL);
	if (has_choice && (has_runtime || tk_residents_need_recipes(&drain->residents)))
		return tk_fail(err, 0, "it cannot see Ruby's frames");
	return true;
}

static bool try_sampler(struct tk_capture *capture, const struct tk_sampler_ops *ops,
                        struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_sampling *sampling = &capture->sampling;
	struct tk_drain *drain = &capture->drain;

	*sampling = options->sampling;
	if (!sampling->frequency_hz && !sampling->period)
		sampling->frequency_hz =
			options->mode == TK_MODE_CPU ? ops->default_frequency_hz : WALL_FREQUENCY_HZ;
	drain->sampler = ops->open(sampling, err);
	if (!drain->sampler)
		return false;
	uint64_t period_ns = sampling->period ?: TK_SECOND / sampling->frequency_hz;
	uint64_t periods = options->mode == TK_MODE_CPU
	                       ? TK_MIN(ops->periods_a_tick, LONGEST_BATCH_NS / period_ns)
	                       : 0;
	capture->roster = (struct tk_roster){ .period_ns = period_ns * (periods ?: 1) };
	capture->waits = (struct tk_waits){ &capture->roster, drain->sampler };
	capture->parking = (struct tk_parking){ &drain->residents, period_ns };
	drain->residents = (struct tk_residents){ drain->sampler };
	if (options->memo)
		tk_swap(options->memo->capture_lore, drain->residents.lore);
	drain->sampler->residents = &drain->residents;
	capture->census = (struct tk_census){ drain, -1 };
	drain->roster = ops->tick || options->mode != TK_MODE_CPU ? &capture->roster : NULL;
	if (drain->roster && period_ns < SHORTEST_TICK_NS)
		tk_error_set(err, 0, "threads cannot be polled more than 10,000 times a second\nLower -F.");
	else if (tk_census_begin(&capture->census, err) && suits_runtimes(capture, err))
		return true;
	tk_capture_close(capture);
	return false;
}

/* Keeps, as a fact, why each better sampler was passed over. */
static bool choose_sampler(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_sampler_ops *wanted = capture->options->sampler;
	tk_auto(tk_buffer_clear) struct tk_buffer reasons = { 0 };

	tk_error_set(err, 0, "no sampler works here");
	const struct tk_sampler_ops *const *choices =
		wanted ? (const struct tk_sampler_ops *[]){ wanted, NULL } : tk_samplers;
	for (size_t i = 0; choices[i]; i++) {
		const struct tk_sampler_ops *ops = choices[i];
		struct tk_error why = { 0 };

		if (try_sampler(capture, ops, &why)) {
			tk_profile_set_text(capture->ledger->profile, TK_FACT_SAMPLER_REASON,
			                    capture->options->scope->kind == TK_SCOPE_SELF
			                        ? "from inside the program"
			                    : wanted ? "chosen with --sampler"
			                             : tk_buffer_string(&reasons));
			return true;
		}
		tk_buffer_printf(&reasons, "%snot %s: %.*s", reasons.len ? "; " : "", ops->name,
		                 (int)strcspn(why.message, "\n"), why.message);
		if (wanted)
			*err = why;
		else
			tk_error_advise(err, "%s: %s", ops->name, why.message);
	}
	return false;
}

/* A tick that had to wait for a CPU would come just when some thread has gone to sleep. From Linux
 * 6.12 a short time slice gets any thread in early; the priority needs CAP_SYS_NICE. */
static void ask_to_be_on_time(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr), .nice = -20, .slice_ns = 100000 };

	if (syscall(SYS_sched_setattr, 0, &attr, 0) != 0) {
		attr.nice = getpriority(PRIO_PROCESS, 0);
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
	prctl(PR_SET_TIMERSLACK, 1);
}

bool tk_capture_open(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_scope *scope = capture->options->scope;

	if (!tk_arch_host())
		return tk_fail(err, 0, "takibi cannot record on this CPU yet, only on x86-64");
	if (!tk_proc_is_ours()) {
		tk_error_set(err, 0, "/proc is missing, or is that of another PID namespace");
		tk_error_advise(err, "Mount it, as 'unshare --mount-proc' does.");
		return false;
	}
	capture->drain.scope = scope;
	if (scope->kind == TK_SCOPE_ALL) {
		tk_container_names_load(&capture->containers);
		capture->drain.containers = &capture->containers;
	}
	if (!may_read_sleepers(capture->options, err) || !choose_sampler(capture, err))
		return false;
	if (capture->drain.roster)
		ask_to_be_on_time();
	/* Or a daemon would be lost to the census when its parent exits. */
	if (scope->kind == TK_SCOPE_LAUNCH && !tk_sampler_hears_events(capture->drain.sampler))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	return true;
}

static uint64_t tick_at(const struct tk_capture *capture, uint64_t time_ns)
{
	return (time_ns - capture->start_ns) / capture->roster.period_ns + 1;
}

/* Each tick falls at a random moment of its period, so that none keeps step with the target. After
 * a long one there is a rest, and the ticks that pass are accounted for by the next. */
static void plan_tick(struct tk_capture *capture, uint64_t began_ns)
{
	uint64_t period_ns = capture->roster.period_ns;
	uint64_t now_ns = tk_now_ns();
	uint64_t planned_ns =
		capture->start_ns + capture->tick * period_ns + tk_hash_u64(now_ns) % period_ns;
	uint64_t took_ns = now_ns - began_ns;

	capture->next_tick_ns =
		took_ns > period_ns / 2 ? TK_MAX(planned_ns, now_ns + took_ns) : planned_ns;
}

static void begin_sampling(struct tk_capture *capture)
{
	struct tk_sampler *sampler = capture->drain.sampler;

	capture->cpu_time_before_ns = sampler->ops->cpu_time_ns(sampler);
	sampler->ops->set_running(sampler, true);
	capture->is_sampling = true;
	if (capture->drain.roster)
		plan_tick(capture, tk_now_ns());
}

void tk_capture_start(struct tk_capture *capture)
{
	capture->start_ns = tk_now_ns() + capture->options->delay_ns;
	capture->ledger->start_ns = capture->start_ns;
	capture->next_roll_ns =
		capture->roll_interval_ns ? capture->start_ns + capture->roll_interval_ns : UINT64_MAX;
	capture->drain.is_thrifty = capture->roll_interval_ns && !capture->sampling.period &&
	                            capture->sampling.frequency_hz <= MOST_THRIFTY_HZ &&
	                            capture->options->scope->kind != TK_SCOPE_SELF &&
	                            tk_sampler_hears_events(capture->drain.sampler);
	capture->next_tick_ns = UINT64_MAX;
	if (!capture->options->delay_ns)
		begin_sampling(capture);
}

static void run_tick(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_sampler *sampler = capture->drain.sampler;
	struct tk_events *events = &capture->drain.pending;

	capture->tick = tick_at(capture, now_ns);
	tk_roster_poll(&capture->roster, capture->tick, events);
	if (sampler->ops->tick)
		sampler->ops->tick(sampler, &capture->roster, events);
	if (capture->options->mode != TK_MODE_CPU) {
		tk_waits_tick(&capture->waits, events);
		tk_parking_tick(&capture->parking, capture->tick, events);
	}
	plan_tick(capture, now_ns);
}

/* Returns the losses since the start. */
static struct tk_losses report(struct tk_capture *capture, uint64_t now_ns)
{
	const struct tk_sampler *sampler = capture->drain.sampler;
	const struct tk_losses *before = &capture->losses_before;
	enum tk_scope_kind kind = capture->options->scope->kind;
	struct tk_losses losses = { sampler->lost_samples + capture->drain.dropped_samples,
		                        sampler->lost_side_events, sampler->throttled };
	struct tk_profile *profile = tk_ledger_lock(capture->ledger);

	tk_profile_set_number(profile, TK_FACT_DURATION,
	                      now_ns - TK_MIN(now_ns, capture->ledger->start_ns));
	tk_profile_set_number(profile, TK_FACT_LOST_SAMPLES, losses.samples - before->samples);
	tk_profile_set_number(profile, TK_FACT_LOST_EVENTS, losses.side_events - before->side_events);
	tk_profile_set_rights(profile,
	                      tk_witness_rights(&capture->drain.witness,
	                                        kind != TK_SCOPE_ALL && kind != TK_SCOPE_CGROUP));
	tk_profile_set_number(profile, TK_FACT_UNSTEADY, sampler->is_unsteady);
	tk_profile_set_number(profile, TK_FACT_THROTTLED, losses.throttled - before->throttled);
	tk_ledger_unlock(capture->ledger);
	return losses;
}

/* Returns the CPU time since the start. */
static uint64_t report_cpu_time(struct tk_capture *capture)
{
	struct tk_sampler *sampler = capture->drain.sampler;
	uint64_t cpu_time_ns = sampler->ops->cpu_time_ns(sampler);

	tk_profile_set_number(tk_ledger_lock(capture->ledger), TK_FACT_CPU_TIME,
	                      cpu_time_ns - TK_MIN(cpu_time_ns, capture->cpu_time_before_ns));
	tk_ledger_unlock(capture->ledger);
	return cpu_time_ns;
}

/* Each sleep is told as far as the last tick. The next finds it anew, and copies its stack again.
 */
static void cut_waits(struct tk_capture *capture)
{
	for (size_t i = 0; i < capture->roster.all.len; i++)
		capture->roster.all.at[i]->wait.bed = (struct tk_bed){ 0 };
	tk_waits_finish(&capture->waits, capture->tick, &capture->drain.pending);
	tk_parking_finish(&capture->parking, capture->tick, &capture->drain.pending);
	for (size_t i = 0; i < capture->roster.all.len; i++) {
		struct tk_watched *thread = capture->roster.all.at[i];

		thread->checked_tick = thread->checked_tick ? capture->tick : 0;
	}
}

/* A module that was closed when one ledger began is in none from then on. Its symbolizer outlasts
 * it by some more. */
static void forget_modules(struct tk_capture *capture)
{
	uint64_t oldest = capture->oldest_number;

	tk_modules_age(capture->drain.modules, capture->ledger->number,
	               oldest - TK_MIN(oldest, TK_NAMER_IDLE_LEDGERS + 1));
}

/* The sampler runs on meanwhile. What happens after the cut waits in the drain. */
static void roll(struct tk_capture *capture)
{
	struct timespec settling = tk_timespec(STAMP_TO_RING_NS);
	uint64_t interval_ns = capture->roll_interval_ns;

	if (capture->options->mode != TK_MODE_CPU)
		cut_waits(capture);
	uint64_t cut_ns = tk_now_ns();
	uint64_t cpu_time_ns = report_cpu_time(capture);
	nanosleep(&settling, NULL);
	tk_drain_pass_on(&capture->drain, cut_ns);
	struct tk_losses losses = report(capture, cut_ns);
	capture->next_roll_ns += ((cut_ns - capture->next_roll_ns) / interval_ns + 1) * interval_ns;

	struct tk_ledger *next = tk_ledger_continue(capture->ledger, cut_ns);
	if (!next)
		return;
	capture->ledger = next;
	capture->cpu_time_before_ns = cpu_time_ns;
	capture->losses_before = losses;
	while (!tk_queue_send_break(capture->drain.queue))
		nanosleep(&settling, NULL);
	forget_modules(capture);
}

static void warn_of_survivors(struct tk_capture *capture)
{
	const struct tk_scope *scope = capture->options->scope;
	const struct tk_map *threads = &capture->drain.threads;
	char name[TK_THREAD_NAME_SIZE];
	char text[256];

	if (scope->kind != TK_SCOPE_LAUNCH || !tk_scope_has_ended(scope))
		return;
	tk_census_review(&capture->census);
	tk_drain_pass_on(&capture->drain, tk_now_ns());
	pid_t last = 0;
	for (size_t i = 0; i < threads->cap; i++) {
		pid_t pid = (pid_t)threads->slots[i].value;

		if (pid > last && !tk_proc_has_exited(pid))
			last = pid;
	}
	if (!last)
		return;
	tk_proc_thread_name(last, name);
	snprintf(text, sizeof(text),
	         "the command has exited, but %s runs on\nTo profile that: takibi record -p %d", name,
	         last);
	tk_events_add(&capture->drain.pending, tk_event_new_warning(text));
}

static void end_sampling(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_sampler *sampler = capture->drain.sampler;

	sampler->ops->set_running(sampler, false);
	if (capture->options->mode != TK_MODE_CPU) {
		tk_waits_finish(&capture->waits, tick_at(capture, now_ns) - 1, &capture->drain.pending);
		tk_parking_finish(&capture->parking, tick_at(capture, now_ns) - 1, &capture->drain.pending);
	}
	tk_residents_finish(&capture->drain.residents);
	warn_of_survivors(capture);
	report_cpu_time(capture);
}

static void take_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	struct tk_sampler *sampler = capture->drain.sampler;
	/* A sampler that polls passes its events on as it makes them. */
	uint64_t patience_ns =
		tk_sampler_hears_events(sampler) || capture->drain.residents.starting_count
			? tk_residents_patience_ns(&capture->drain.residents)
			: UINT64_MAX;
	uint64_t now_ns = tk_now_ns();

	if (tk_drain_holds_mapping(&capture->drain))
		patience_ns = STAMP_TO_RING_NS;
	until_ns = TK_MIN(until_ns, now_ns + TK_MIN(patience_ns, DRAIN_INTERVAL_NS));
	until_ns = TK_MIN(until_ns, capture->next_tick_ns);
	sampler->ops->wait(sampler, stop_fd, until_ns - TK_MIN(until_ns, now_ns));
	now_ns = tk_now_ns();
	/* Threads are looked at first, before our own work can change what they are doing. */
	if (now_ns >= capture->next_tick_ns) {
		tk_census_review(&capture->census);
		run_tick(capture, now_ns);
	} else if (capture->next_tick_ns == UINT64_MAX) {
		tk_census_review(&capture->census);
	}
	/* What is polled is in order already, and a file is best opened while it is still mapped. */
	tk_drain_pass_on(&capture->drain,
	                 tk_sampler_hears_events(sampler) ? now_ns - STAMP_TO_RING_NS : UINT64_MAX);
}

/* Waking costs more than a few samples do, so it sleeps through side events and takes them in
 * batches. A program is then often gone before its files are opened, and they are found by path. */
static void take_thrifty_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	uint64_t now_ns = tk_now_ns();
	uint64_t nap_ns = TK_MIN(NAP_TICKS * capture->roster.period_ns, LONGEST_NAP_NS);

	until_ns = TK_MIN(until_ns, capture->next_tick_ns);
	struct timespec nap = tk_timespec(TK_MIN(nap_ns, until_ns - TK_MIN(until_ns, now_ns)));
	ppoll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, &nap, NULL);
	now_ns = tk_now_ns();
	if (now_ns >= capture->next_tick_ns)
		run_tick(capture, now_ns);
	tk_drain_pass_on(&capture->drain, now_ns - STAMP_TO_RING_NS);
	if (now_ns >= capture->next_review_ns) {
		tk_census_review(&capture->census);
		capture->next_review_ns = now_ns + THRIFTY_REVIEW_INTERVAL_NS;
	}
}

void tk_capture_run(struct tk_capture *capture, int stop_fd)
{
	uint64_t duration_ns = capture->options->duration_ns;
	uint64_t end_ns = duration_ns ? capture->start_ns + duration_ns : UINT64_MAX;
	struct pollfd stop = { stop_fd, POLLIN, 0 };
	uint64_t next_report_ns = 0;
	uint64_t now_ns;

	while ((now_ns = tk_now_ns()) < end_ns && poll(&stop, 1, 0) <= 0) {
		if (!capture->is_sampling && now_ns >= capture->start_ns)
			begin_sampling(capture);
		if (now_ns >= capture->next_roll_ns) {
			roll(capture);
			continue;
		}
		if (now_ns >= next_report_ns) {
			report(capture, now_ns);
			tk_modules_sweep(capture->drain.modules);
			next_report_ns = now_ns + REPORT_INTERVAL_NS;
		}
		(capture->drain.is_thrifty ? take_thrifty_turn : take_turn)(
			capture, stop_fd,
			capture->is_sampling ? TK_MIN(end_ns, capture->next_roll_ns) : capture->start_ns);
	}
	if (capture->is_sampling)
		end_sampling(capture, now_ns);
	tk_drain_pass_on(&capture->drain, UINT64_MAX);
	report(capture, now_ns);
}

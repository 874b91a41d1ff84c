#include "record/capture/capture.h"

#include <poll.h>

#include "base/clock.h"
#include "record/names/namer.h"

#define COLLECT_INTERVAL_NS (50 * TK_MS)
#define REPORT_INTERVAL_NS (400 * TK_MS)
/* With this many new functions from one report to the next, a program is still loading code. */
#define MANY_FUNCTIONS 20
/* For a rolling recorder at a low rate. */
#define MOST_THRIFTY_HZ 100
#define NAP_TICKS 2
#define LONGEST_NAP_NS (100 * TK_MS)
#define THRIFTY_REVIEW_INTERVAL_NS (500 * TK_MS)
/* In crowds of the least size. */
#define DENSE_CROWD 4
/* An event is stamped a moment before it can be read. */
#define STAMP_TO_RING_NS (1 * TK_MS)

static uint64_t tick_at(const struct tk_capture *capture, uint64_t time_ns)
{
	return tk_schedule_tick_at(&capture->dispatch.polling.schedule, time_ns);
}

/* After a costly tick there is a rest, and the ticks that pass are accounted for by the next. */
static void plan_tick(struct tk_capture *capture, uint64_t cost_ns)
{
	const struct tk_schedule *schedule = &capture->dispatch.polling.schedule;
	uint64_t rest_ns = cost_ns > schedule->period_ns / 2 ? cost_ns : 0;

	capture->dispatch.polling.next_tick_ns = tk_schedule_after(schedule, tk_now_ns() + rest_ns);
}

static void begin_sampling(struct tk_capture *capture)
{
	capture->cpu_time_before_ns = tk_sources_cpu_time_ns(&capture->dispatch.sources);
	tk_sources_set_running(&capture->dispatch.sources, true);
	capture->is_sampling = true;
	if (capture->dispatch.polling.period_ns)
		plan_tick(capture, 0);
}

void tk_capture_start(struct tk_capture *capture)
{
	struct tk_dispatch *dispatch = &capture->dispatch;

	capture->start_ns = tk_now_ns() + capture->options->delay_ns;
	capture->live->start_ns = capture->start_ns;
	capture->crowd_size = tk_crowd_size();
	capture->next_roll_ns =
		capture->roll_interval_ns ? capture->start_ns + capture->roll_interval_ns : UINT64_MAX;
	dispatch->polling.schedule =
		(struct tk_schedule){ capture->start_ns, dispatch->polling.period_ns,
		                      tk_sources_summed(&dispatch->sources).holds_target_up };
	dispatch->polling.next_tick_ns = UINT64_MAX;
	dispatch->is_thrifty = capture->roll_interval_ns && capture->highest_hz <= MOST_THRIFTY_HZ &&
	                       tk_dispatch_hears_kernel(dispatch);
	if (!capture->options->delay_ns)
		begin_sampling(capture);
}

static void run_tick(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_dispatch *dispatch = &capture->dispatch;
	uint64_t cpu_time_ns = tk_thread_cpu_ns();

	tk_thread_poll_run(&dispatch->polling, tick_at(capture, now_ns), &dispatch->pending);
	tk_sources_after_poll(&dispatch->sources, &dispatch->pending);
	plan_tick(capture, tk_thread_cpu_ns() - cpu_time_ns);
}

/* Returns the losses since the start. */
static struct tk_losses report(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_source all = tk_sources_summed(&capture->dispatch.sources);
	const struct tk_losses *before = &capture->losses_before;
	enum tk_scope_kind kind = capture->options->scope->kind;
	struct tk_losses losses = all.losses;
	struct tk_profile *profile = tk_live_profile_lock(capture->live);

	losses.samples += capture->dispatch.dropped_samples;
	losses.skipped += capture->dispatch.queue->skipped_ticks;
	tk_profile_set_number(profile, TK_FACT_DURATION,
	                      now_ns - TK_MIN(now_ns, capture->live->start_ns));
	tk_profile_set_number(profile, TK_FACT_LOST_SAMPLES, losses.samples - before->samples);
	tk_profile_set_number(profile, TK_FACT_LOST_EVENTS, losses.side_events - before->side_events);
	tk_profile_set_rights(profile,
	                      tk_owners_rights(&capture->dispatch.owners,
	                                       kind != TK_SCOPE_ALL && kind != TK_SCOPE_CGROUP));
	tk_profile_set_number(profile, TK_FACT_UNSTEADY, all.is_unsteady);
	tk_profile_set_number(profile, TK_FACT_THROTTLED, losses.throttled - before->throttled);
	tk_profile_set_number(profile, TK_FACT_SKIPPED_TICKS, losses.skipped - before->skipped);
	capture->meets_new_code = !capture->function_count ||
	                          profile->functions.len - capture->function_count >= MANY_FUNCTIONS;
	capture->function_count = profile->functions.len;
	tk_live_profile_unlock(capture->live);
	return losses;
}

/* Returns the CPU time since the start. */
static uint64_t report_cpu_time(struct tk_capture *capture)
{
	uint64_t cpu_time_ns = tk_sources_cpu_time_ns(&capture->dispatch.sources);

	tk_profile_set_number(tk_live_profile_lock(capture->live), TK_FACT_CPU_TIME,
	                      cpu_time_ns - TK_MIN(cpu_time_ns, capture->cpu_time_before_ns));
	tk_live_profile_unlock(capture->live);
	return cpu_time_ns;
}

/* A module that was closed when one live profile began is in no later one. It is freed only some
 * profiles after that, since a namer keeps its symbolizer for as long. */
static void forget_modules(struct tk_capture *capture)
{
	uint64_t oldest = capture->oldest_number;

	tk_modules_age(capture->dispatch.modules, capture->live->number,
	               oldest - TK_MIN(oldest, TK_NAMER_IDLE_PROFILES + 1));
}

/* The sources run on meanwhile. What happens after the cut waits in the dispatch. */
static void roll(struct tk_capture *capture)
{
	struct timespec settling = tk_timespec(STAMP_TO_RING_NS);
	uint64_t interval_ns = capture->roll_interval_ns;

	tk_sources_cut(&capture->dispatch.sources, capture->dispatch.polling.tick,
	               &capture->dispatch.pending);
	uint64_t cut_ns = tk_now_ns();
	uint64_t cpu_time_ns = report_cpu_time(capture);
	nanosleep(&settling, NULL);
	tk_dispatch_pass_on(&capture->dispatch, cut_ns);
	struct tk_losses losses = report(capture, cut_ns);
	capture->next_roll_ns += ((cut_ns - capture->next_roll_ns) / interval_ns + 1) * interval_ns;

	struct tk_live_profile *next = tk_live_profile_continue(capture->live, cut_ns);
	if (!next)
		return;
	capture->live = next;
	capture->cpu_time_before_ns = cpu_time_ns;
	capture->losses_before = losses;
	while (!tk_queue_send_break(capture->dispatch.queue))
		nanosleep(&settling, NULL);
	forget_modules(capture);
}

static void warn_of_survivors(struct tk_capture *capture)
{
	const struct tk_scope *scope = capture->options->scope;
	const struct tk_threads *threads = &capture->dispatch.threads;
	char name[TK_THREAD_NAME_SIZE];
	char text[256];

	if (scope->kind != TK_SCOPE_LAUNCH || !tk_scope_has_ended(scope))
		return;
	tk_attach_review(&capture->attach);
	tk_dispatch_pass_on(&capture->dispatch, tk_now_ns());
	pid_t last = 0;
	for (size_t i = 0; i < threads->list.len; i++) {
		pid_t pid = threads->list.at[i]->pid;

		if (pid > last && !threads->list.at[i]->has_exited && !tk_proc_has_exited(pid))
			last = pid;
	}
	if (!last)
		return;
	tk_proc_thread_name(last, name);
	snprintf(text, sizeof(text),
	         "the command has exited, but %s runs on\nTo profile that: takibi record -p %d", name,
	         last);
	tk_events_add(&capture->dispatch.pending, tk_event_new_warning(text));
}

static void end_sampling(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_dispatch *dispatch = &capture->dispatch;
	const struct tk_thread_poll *polling = &dispatch->polling;

	/* takibi may have been stopped until now. */
	if (polling->period_ns && now_ns > polling->next_tick_ns + polling->horizon_ns)
		run_tick(capture, now_ns);
	tk_sources_set_running(&dispatch->sources, false);
	tk_sources_cut(&dispatch->sources, polling->period_ns ? tick_at(capture, now_ns) - 1 : 0,
	               &dispatch->pending);
	tk_vms_finish(&dispatch->vms);
	warn_of_survivors(capture);
	report_cpu_time(capture);
}

/* In a dense crowd, the first wait for a CPU would already lose samples. */
static void keep_up_with_crowd(struct tk_capture *capture)
{
	const struct tk_dispatch *dispatch = &capture->dispatch;
	uint64_t lost = tk_sources_summed(&dispatch->sources).losses.samples;
	size_t most_threads = (lost > capture->weighed_losses ? 1 : DENSE_CROWD) * capture->crowd_size;

	capture->weighed_losses = lost;
	if (capture->is_real_time || dispatch->threads.list.len <= most_threads ||
	    !tk_dispatch_hears_kernel(dispatch) || dispatch->polling.period_ns)
		return;
	tk_ask_for_real_time();
	capture->is_real_time = true;
}

static void take_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	struct tk_dispatch *dispatch = &capture->dispatch;
	bool hears_kernel = tk_dispatch_hears_kernel(dispatch);
	uint64_t now_ns = tk_now_ns();
	/* Events that come from polling are passed on as they are made. */
	uint64_t patience_ns = hears_kernel || dispatch->vms.starting_count
	                           ? tk_vms_patience_ns(&dispatch->vms, capture->meets_new_code)
	                           : UINT64_MAX;

	if (tk_dispatch_holds_mapping(dispatch))
		patience_ns = STAMP_TO_RING_NS;
	uint64_t latest_ns = now_ns + TK_MIN(patience_ns, COLLECT_INTERVAL_NS);
	until_ns = TK_MIN(until_ns, latest_ns);
	bool is_poll_due =
		tk_sources_sleep(&dispatch->sources, stop_fd, until_ns, dispatch->polling.next_tick_ns);
	now_ns = tk_now_ns();
	/* Threads are looked at first, before our own work can change what they are doing. */
	if (is_poll_due || dispatch->polling.next_tick_ns == UINT64_MAX)
		tk_attach_review(&capture->attach);
	if (is_poll_due)
		run_tick(capture, now_ns);
	/* What is polled is in order already, and a file is best opened while it is still mapped. */
	tk_dispatch_pass_on(dispatch, hears_kernel ? now_ns - STAMP_TO_RING_NS : UINT64_MAX);
	keep_up_with_crowd(capture);
}

/* Waking costs more than a few samples do, so it sleeps through side events and takes them in
 * batches. A program is then often gone before its files are opened, and they are found by path. */
static void take_thrifty_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	uint64_t now_ns = tk_now_ns();
	uint64_t nap_ns = TK_MIN(NAP_TICKS * TK_SECOND / capture->highest_hz, LONGEST_NAP_NS);

	/* The sampler changes its rate as we wake, which must be at no regular time. */
	nap_ns += tk_random_from(now_ns) % (nap_ns / 2) - nap_ns / 4;
	until_ns = TK_MIN(until_ns, capture->dispatch.polling.next_tick_ns);
	struct timespec nap = tk_timespec(TK_MIN(nap_ns, until_ns - TK_MIN(until_ns, now_ns)));
	ppoll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, &nap, NULL);
	now_ns = tk_now_ns();
	if (now_ns >= capture->dispatch.polling.next_tick_ns)
		run_tick(capture, now_ns);
	tk_dispatch_pass_on(&capture->dispatch, now_ns - STAMP_TO_RING_NS);
	if (now_ns >= capture->next_review_ns) {
		tk_attach_review(&capture->attach);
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
			tk_modules_sweep(capture->dispatch.modules);
			next_report_ns = now_ns + REPORT_INTERVAL_NS;
		}
		(capture->dispatch.is_thrifty ? take_thrifty_turn : take_turn)(
			capture, stop_fd,
			capture->is_sampling ? TK_MIN(end_ns, capture->next_roll_ns) : capture->start_ns);
	}
	if (capture->is_sampling)
		end_sampling(capture, now_ns);
	tk_dispatch_pass_on(&capture->dispatch, UINT64_MAX);
	/* What it has observed can bring a last warning. */
	for (bool is_last = !capture->options->alloc; !is_last;) {
		is_last = !tk_sources_summed(&capture->dispatch.sources).unread_ns;
		poll(NULL, 0, !is_last);
		tk_dispatch_pass_on(&capture->dispatch, UINT64_MAX);
	}
	report(capture, now_ns);
}

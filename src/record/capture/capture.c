#include "record/capture/capture.h"

#include <poll.h>

#include "base/clock.h"
#include "record/names/namer.h"

#define COLLECT_INTERVAL_NS (50 * TK_MS)
#define REPORT_INTERVAL_NS (400 * TK_MS)
/* For a rolling recorder at a low rate. */
#define MOST_THRIFTY_HZ 100
#define NAP_TICKS 2
#define LONGEST_NAP_NS (100 * TK_MS)
#define THRIFTY_REVIEW_INTERVAL_NS (500 * TK_MS)
/* An event is stamped a moment before it can be read. */
#define STAMP_TO_RING_NS (1 * TK_MS)

static uint64_t tick_at(const struct tk_capture *capture, uint64_t time_ns)
{
	return tk_schedule_tick_at(&capture->polling.schedule, time_ns);
}

/* After a costly tick there is a rest, and the ticks that pass are accounted for by the next. */
static void plan_tick(struct tk_capture *capture, uint64_t cost_ns)
{
	const struct tk_schedule *schedule = &capture->polling.schedule;
	uint64_t rest_ns = cost_ns > schedule->period_ns / 2 ? cost_ns : 0;

	capture->polling.next_tick_ns = tk_schedule_after(schedule, tk_now_ns() + rest_ns);
}

static void begin_sampling(struct tk_capture *capture)
{
	struct tk_sampler *sampler = capture->reorder.sampler;

	capture->cpu_time_before_ns = sampler->ops->cpu_time_ns(sampler);
	sampler->ops->set_running(sampler, true);
	capture->is_sampling = true;
	if (capture->reorder.polling)
		plan_tick(capture, 0);
}

void tk_capture_start(struct tk_capture *capture)
{
	capture->start_ns = tk_now_ns() + capture->options->delay_ns;
	capture->live->start_ns = capture->start_ns;
	capture->polling.schedule = (struct tk_schedule){ capture->start_ns, capture->polling.period_ns,
		                                              capture->reorder.sampler->ops->begin_tick &&
		                                                  !capture->reorder.waits };
	capture->next_roll_ns =
		capture->roll_interval_ns ? capture->start_ns + capture->roll_interval_ns : UINT64_MAX;
	capture->reorder.is_thrifty = capture->roll_interval_ns && !capture->sampling.period &&
	                              capture->sampling.frequency_hz <= MOST_THRIFTY_HZ &&
	                              capture->options->scope->kind != TK_SCOPE_SELF &&
	                              tk_sampler_hears_events(capture->reorder.sampler);
	capture->polling.next_tick_ns = UINT64_MAX;
	if (!capture->options->delay_ns)
		begin_sampling(capture);
}

static void run_tick(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_sampler *sampler = capture->reorder.sampler;
	struct tk_events *events = &capture->reorder.pending;
	uint64_t cpu_time_ns = tk_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	capture->tick = tick_at(capture, now_ns);
	tk_thread_poll_run(&capture->polling, capture->tick, events);
	if (capture->options->mode != TK_MODE_CPU) {
		tk_waits_tick(&capture->waits, events);
		if (capture->polling.is_after_gap)
			tk_parking_skip(&capture->parking, capture->tick - capture->polling.step_ticks,
			                capture->tick, events);
		tk_parking_tick(&capture->parking, capture->tick, events);
	}
	if (sampler->ops->tick)
		sampler->ops->tick(sampler, &capture->polling, events);
	plan_tick(capture, tk_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_time_ns);
}

/* Returns the losses since the start. */
static struct tk_losses report(struct tk_capture *capture, uint64_t now_ns)
{
	const struct tk_sampler *sampler = capture->reorder.sampler;
	const struct tk_losses *before = &capture->losses_before;
	enum tk_scope_kind kind = capture->options->scope->kind;
	struct tk_losses losses = { sampler->lost_samples + capture->reorder.dropped_samples +
		                            capture->waits.lost_ticks + capture->parking.lost_ticks,
		                        sampler->lost_side_events, sampler->throttled };
	struct tk_profile *profile = tk_live_profile_lock(capture->live);

	tk_profile_set_number(profile, TK_FACT_DURATION,
	                      now_ns - TK_MIN(now_ns, capture->live->start_ns));
	tk_profile_set_number(profile, TK_FACT_LOST_SAMPLES, losses.samples - before->samples);
	tk_profile_set_number(profile, TK_FACT_LOST_EVENTS, losses.side_events - before->side_events);
	tk_profile_set_rights(profile,
	                      tk_owners_rights(&capture->reorder.owners,
	                                       kind != TK_SCOPE_ALL && kind != TK_SCOPE_CGROUP));
	tk_profile_set_number(profile, TK_FACT_UNSTEADY, sampler->is_unsteady);
	tk_profile_set_number(profile, TK_FACT_THROTTLED, losses.throttled - before->throttled);
	tk_live_profile_unlock(capture->live);
	return losses;
}

/* Returns the CPU time since the start. */
static uint64_t report_cpu_time(struct tk_capture *capture)
{
	struct tk_sampler *sampler = capture->reorder.sampler;
	uint64_t cpu_time_ns = sampler->ops->cpu_time_ns(sampler);

	tk_profile_set_number(tk_live_profile_lock(capture->live), TK_FACT_CPU_TIME,
	                      cpu_time_ns - TK_MIN(cpu_time_ns, capture->cpu_time_before_ns));
	tk_live_profile_unlock(capture->live);
	return cpu_time_ns;
}

/* Each sleep is told as far as the last tick. The next finds it anew, and copies its stack again.
 */
static void cut_waits(struct tk_capture *capture)
{
	for (size_t i = 0; i < capture->polling.all.len; i++)
		capture->polling.all.at[i]->wait.sleep_point = (struct tk_sleep_point){ 0 };
	tk_waits_finish(&capture->waits, capture->tick, &capture->reorder.pending);
	tk_parking_finish(&capture->parking, capture->tick, &capture->reorder.pending);
	for (size_t i = 0; i < capture->polling.all.len; i++) {
		struct tk_followed *thread = capture->polling.all.at[i];

		thread->checked_tick = thread->checked_tick ? capture->tick : 0;
	}
}

/* A module that was closed when one live profile began is in none from then on. Its symbolizer
 * outlasts it by some more. */
static void forget_modules(struct tk_capture *capture)
{
	uint64_t oldest = capture->oldest_number;

	tk_modules_age(capture->reorder.modules, capture->live->number,
	               oldest - TK_MIN(oldest, TK_NAMER_IDLE_PROFILES + 1));
}

/* The sampler runs on meanwhile. What happens after the cut waits in the reordering. */
static void roll(struct tk_capture *capture)
{
	struct timespec settling = tk_timespec(STAMP_TO_RING_NS);
	uint64_t interval_ns = capture->roll_interval_ns;

	if (capture->options->mode != TK_MODE_CPU)
		cut_waits(capture);
	uint64_t cut_ns = tk_now_ns();
	uint64_t cpu_time_ns = report_cpu_time(capture);
	nanosleep(&settling, NULL);
	tk_reorder_pass_on(&capture->reorder, cut_ns);
	struct tk_losses losses = report(capture, cut_ns);
	capture->next_roll_ns += ((cut_ns - capture->next_roll_ns) / interval_ns + 1) * interval_ns;

	struct tk_live_profile *next = tk_live_profile_continue(capture->live, cut_ns);
	if (!next)
		return;
	capture->live = next;
	capture->cpu_time_before_ns = cpu_time_ns;
	capture->losses_before = losses;
	while (!tk_queue_send_break(capture->reorder.queue))
		nanosleep(&settling, NULL);
	forget_modules(capture);
}

static void warn_of_survivors(struct tk_capture *capture)
{
	const struct tk_scope *scope = capture->options->scope;
	const struct tk_map *threads = &capture->reorder.threads;
	char name[TK_THREAD_NAME_SIZE];
	char text[256];

	if (scope->kind != TK_SCOPE_LAUNCH || !tk_scope_has_ended(scope))
		return;
	tk_attach_review(&capture->attach);
	tk_reorder_pass_on(&capture->reorder, tk_now_ns());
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
	tk_events_add(&capture->reorder.pending, tk_event_new_warning(text));
}

static void end_sampling(struct tk_capture *capture, uint64_t now_ns)
{
	struct tk_sampler *sampler = capture->reorder.sampler;

	/* takibi may have been stopped until now. */
	if (capture->reorder.polling &&
	    now_ns > capture->polling.next_tick_ns + capture->polling.horizon_ns)
		run_tick(capture, now_ns);
	sampler->ops->set_running(sampler, false);
	if (capture->options->mode != TK_MODE_CPU) {
		tk_waits_finish(&capture->waits, tick_at(capture, now_ns) - 1, &capture->reorder.pending);
		tk_parking_finish(&capture->parking, tick_at(capture, now_ns) - 1,
		                  &capture->reorder.pending);
	}
	tk_vms_finish(&capture->reorder.vms);
	warn_of_survivors(capture);
	report_cpu_time(capture);
}

static void take_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	struct tk_sampler *sampler = capture->reorder.sampler;
	/* A sampler that polls passes its events on as it makes them. */
	uint64_t patience_ns = tk_sampler_hears_events(sampler) || capture->reorder.vms.starting_count
	                           ? tk_vms_patience_ns(&capture->reorder.vms)
	                           : UINT64_MAX;
	uint64_t now_ns = tk_now_ns();

	if (tk_reorder_holds_mapping(&capture->reorder))
		patience_ns = STAMP_TO_RING_NS;
	until_ns = TK_MIN(until_ns, now_ns + TK_MIN(patience_ns, COLLECT_INTERVAL_NS));
	until_ns = TK_MIN(until_ns, capture->polling.next_tick_ns);
	sampler->ops->wait(sampler, stop_fd, until_ns - TK_MIN(until_ns, now_ns));
	now_ns = tk_now_ns();
	/* Threads are looked at first, before our own work can change what they are doing. */
	if (now_ns >= capture->polling.next_tick_ns) {
		if (sampler->ops->begin_tick)
			sampler->ops->begin_tick(sampler);
		tk_attach_review(&capture->attach);
		run_tick(capture, now_ns);
	} else if (capture->polling.next_tick_ns == UINT64_MAX) {
		tk_attach_review(&capture->attach);
	}
	/* What is polled is in order already, and a file is best opened while it is still mapped. */
	tk_reorder_pass_on(&capture->reorder,
	                   tk_sampler_hears_events(sampler) ? now_ns - STAMP_TO_RING_NS : UINT64_MAX);
}

/* Waking costs more than a few samples do, so it sleeps through side events and takes them in
 * batches. A program is then often gone before its files are opened, and they are found by path. */
static void take_thrifty_turn(struct tk_capture *capture, int stop_fd, uint64_t until_ns)
{
	uint64_t now_ns = tk_now_ns();
	uint64_t nap_ns = TK_MIN(NAP_TICKS * capture->polling.period_ns, LONGEST_NAP_NS);

	/* The sampler changes its rate as we wake, which must be at no regular time. */
	nap_ns += tk_random_from(now_ns) % (nap_ns / 2) - nap_ns / 4;
	until_ns = TK_MIN(until_ns, capture->polling.next_tick_ns);
	struct timespec nap = tk_timespec(TK_MIN(nap_ns, until_ns - TK_MIN(until_ns, now_ns)));
	ppoll(&(struct pollfd){ stop_fd, POLLIN, 0 }, 1, &nap, NULL);
	now_ns = tk_now_ns();
	if (now_ns >= capture->polling.next_tick_ns)
		run_tick(capture, now_ns);
	tk_reorder_pass_on(&capture->reorder, now_ns - STAMP_TO_RING_NS);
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
			tk_modules_sweep(capture->reorder.modules);
			next_report_ns = now_ns + REPORT_INTERVAL_NS;
		}
		(capture->reorder.is_thrifty ? take_thrifty_turn : take_turn)(
			capture, stop_fd,
			capture->is_sampling ? TK_MIN(end_ns, capture->next_roll_ns) : capture->start_ns);
	}
	if (capture->is_sampling)
		end_sampling(capture, now_ns);
	tk_reorder_pass_on(&capture->reorder, UINT64_MAX);
	report(capture, now_ns);
}

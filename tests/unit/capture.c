/* Ordering, waits and stacking, on literal events and a given clock. */
#include "unit.h"

#include "base/clock.h"
#include "record/capture/reorder.h"
#include "record/stacks/stacker.h"
#include "source/poll/accounts.h"

#define PERIOD_NS (10 * TK_MS)
#define START_NS TK_SECOND

static void add(struct tk_events *events, enum tk_event_type type, pid_t pid, uint64_t time_ns)
{
	struct tk_event *event = tk_event_new(type, pid, pid, time_ns, 0);

	if (type == TK_EVENT_FORK)
		event->parent.pid = event->parent.tid = 1;
	tk_events_add(events, event);
}

TEST(events_are_sorted_and_wait_for_the_watermark)
{
	tk_auto(tk_events_clear) struct tk_events events = { 0 };

	add(&events, TK_EVENT_SAMPLE, 1, 30);
	add(&events, TK_EVENT_FOUND, 1, 20);
	add(&events, TK_EVENT_MAP, 1, 20);
	add(&events, TK_EVENT_EXEC, 1, 10);
	assert_int_equal(tk_reorder(&events, 9), 0);
	assert_int_equal(tk_reorder(&events, 20), 3);
	assert_int_equal(events.list.at[0].event->type, TK_EVENT_EXEC);
	assert_int_equal(events.list.at[1].event->type, TK_EVENT_FOUND);
	assert_int_equal(events.list.at[2].event->type, TK_EVENT_MAP);
}

TEST(only_a_process_that_came_and_went_unsampled_is_skipped)
{
	tk_auto(tk_events_clear) struct tk_events events = { 0 };
	tk_auto(tk_map_clear) struct tk_map unsampled = { 0 };

	for (pid_t pid = 2; pid <= 4; pid++) {
		add(&events, TK_EVENT_FORK, pid, 1);
		add(&events, TK_EVENT_MAP, pid, 2);
	}
	add(&events, TK_EVENT_SAMPLE, 3, 3);
	add(&events, TK_EVENT_EXIT, 2, 4);
	add(&events, TK_EVENT_EXIT, 3, 4);
	tk_find_unsampled_processes(&events, &unsampled);
	assert_int_equal(unsampled.len, 1);
	assert_true(tk_map_get(&unsampled, 2));
}

/* One thread, whose polls go through the accounts and the stacker into a profile. Each place where
 * it is seen is a stack of one kernel frame. */
struct rig {
	struct tk_threads threads;
	struct tk_thread_poll polling;
	struct tk_accounts accounts;
	struct tk_account account;
	struct tk_followed *thread;
	struct tk_stacker stacker;
	struct tk_events events;
	const char *place;
	bool drops_snapshots;
};

static struct tk_event *copy(void *context, struct tk_followed *thread,
                             __attribute__((unused)) struct tk_events *events)
{
	const struct rig *rig = context;
	struct tk_event *event =
		tk_event_new(TK_EVENT_SAMPLE, 1, thread->tid, rig->polling.polled_ns, 0);

	event->sample.kernel_text = rig->place;
	return event;
}

static bool is_stale(__attribute__((unused)) void *context,
                     __attribute__((unused)) struct tk_followed *thread)
{
	return false;
}

static int set_up(void **state)
{
	struct rig *rig = *state = calloc(1, sizeof(*rig));

	rig->thread = tk_threads_add(&rig->threads, 1, 1);
	rig->polling = (struct tk_thread_poll){ &rig->threads, PERIOD_NS, .horizon_ns = 5 * PERIOD_NS };
	rig->accounts = (struct tk_accounts){ &rig->polling, .copy = copy, is_stale, rig };
	rig->stacker = (struct tk_stacker){ tk_live_profile_new(), START_NS };
	return !tk_stacker_init(&rig->stacker);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	tk_stacker_clear(&rig->stacker);
	tk_live_profile_free(rig->stacker.live);
	tk_events_clear(&rig->events);
	tk_threads_clear(&rig->threads);
	free(rig);
	return 0;
}

static void pass_on(struct rig *rig)
{
	for (size_t i = 0; i < rig->events.list.len; i++) {
		struct tk_event *event = rig->events.list.at[i].event;

		tk_account_observe(&rig->accounts, rig->thread, &rig->account, event);
		if (!rig->drops_snapshots || !tk_sample_has_snapshot(event))
			tk_stacker_apply(&rig->stacker, event);
	}
	tk_events_clear(&rig->events);
}

/* After so many ticks the thread is in that state, at that place, and has gained that. */
static void poll_after(struct rig *rig, uint64_t ticks, char state, const char *place,
                       struct tk_sched gained)
{
	struct tk_followed *thread = rig->thread;

	rig->place = place;
	thread->checked_tick = rig->polling.tick += ticks;
	rig->polling.polled_ns = START_NS + rig->polling.tick * PERIOD_NS;
	thread->ticks = ticks;
	thread->stat.state = state;
	thread->gained = gained;
	tk_account_check(&rig->accounts, thread, &rig->account, &rig->events);
	pass_on(rig);
}

/* It wakes once, and sleeps at that place for so many ticks. */
static void sleep_for(struct rig *rig, uint64_t ticks, const char *place)
{
	for (uint64_t i = 0; i < ticks; i++)
		poll_after(rig, 1, 'S', place, (struct tk_sched){ .slices = i == 0 });
}

static void sample_running(struct rig *rig, const char *place)
{
	rig->place = place;
	struct tk_event *event = copy(rig, rig->thread, NULL);

	event->sample.ticks = 1;
	tk_events_add(&rig->events, event);
	pass_on(rig);
}

static void finish(struct rig *rig)
{
	tk_account_cut(&rig->accounts, rig->thread, &rig->account, rig->polling.tick, &rig->events);
	pass_on(rig);
}

static uint64_t ticks_in(const struct rig *rig, const char *leaf, enum tk_state state)
{
	const struct tk_profile *profile = rig->stacker.live->profile;
	uint64_t ticks = 0;

	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		uint32_t frame = profile->locations.at[profile->stacks.at[sample->stack].location].frame;
		const char *name = tk_profile_function_name(profile, profile->frames.at[frame].function);

		ticks += sample->state == state && strcmp(name, leaf) == 0 ? sample->ticks : 0;
	}
	return ticks;
}

#define READ "[<0>] read\n"
#define POLL "[<0>] poll\n"
#define WORK "[<0>] work\n"
#define LOST "[incomplete: sample lost]"

TEST(a_sleep_is_one_sample_with_its_time_and_duration)
{
	struct rig *rig = *state;
	const struct tk_profile *profile = rig->stacker.live->profile;

	sleep_for(rig, 3, READ);
	sleep_for(rig, 7, POLL);
	finish(rig);
	assert_int_equal(profile->samples.len - 1, 2);
	assert_int_equal(ticks_in(rig, "read", TK_STATE_BLOCKED), 3);
	assert_int_equal(ticks_in(rig, "poll", TK_STATE_BLOCKED), 7);
	assert_int_equal(profile->samples.at[2].time_ns, 4 * PERIOD_NS);
	assert_int_equal(profile->samples.at[2].duration_ns, 7 * PERIOD_NS);
}

TEST(a_long_sleep_is_announced_once_before_it_ends)
{
	struct rig *rig = *state;
	const struct tk_profile *profile = rig->stacker.live->profile;

	sleep_for(rig, 100, READ);
	assert_int_equal(profile->samples.len - 1, 0);
	assert_int_equal(profile->sleeps.len - 1, 1);
	assert_int_equal(profile->sleeps.at[1].period_ns, PERIOD_NS);
}

TEST(a_sleep_whose_snapshot_was_dropped_is_lost)
{
	struct rig *rig = *state;

	sleep_for(rig, 3, READ);
	rig->drops_snapshots = true;
	sleep_for(rig, 7, POLL);
	finish(rig);
	assert_int_equal(ticks_in(rig, "read", TK_STATE_BLOCKED), 3);
	assert_int_equal(ticks_in(rig, LOST, TK_STATE_BLOCKED), 7);
}

TEST(a_gap_is_lost_unless_the_thread_has_not_moved)
{
	struct rig *rig = *state;

	sleep_for(rig, 2, READ);
	rig->polling.is_after_gap = true;
	poll_after(rig, 100, 'S', READ, (struct tk_sched){ 0 });
	poll_after(rig, 201, 'S', READ, (struct tk_sched){ .slices = 2 });
	finish(rig);
	assert_int_equal(ticks_in(rig, "read", TK_STATE_BLOCKED), 103);
	assert_int_equal(ticks_in(rig, LOST, TK_STATE_BLOCKED), 200);
	assert_int_equal(rig->accounts.lost_ticks, 200);
}

TEST(time_between_two_checks_needs_the_same_stack_at_both)
{
	struct rig *rig = *state;

	sleep_for(rig, 1, READ);
	poll_after(rig, 21, 'S', READ, (struct tk_sched){ .slices = 1 });
	poll_after(rig, 31, 'S', POLL, (struct tk_sched){ .slices = 1 });
	finish(rig);
	assert_int_equal(ticks_in(rig, "read", TK_STATE_BLOCKED), 22);
	assert_int_equal(ticks_in(rig, "poll", TK_STATE_BLOCKED), 1);
	assert_int_equal(ticks_in(rig, LOST, TK_STATE_BLOCKED), 30);
}

/* It runs for half of each tick and waits for the other, and the sampler sees it at every tick. */
TEST(each_state_adds_up_to_the_schedulers_count)
{
	struct rig *rig = *state;

	for (int i = 0; i < 1000; i++) {
		poll_after(rig, 1, 'R', NULL, (struct tk_sched){ PERIOD_NS / 2, PERIOD_NS / 2, 1 });
		sample_running(rig, WORK);
	}
	finish(rig);
	assert_in_range(ticks_in(rig, "work", TK_STATE_RUNNING), 500, 506);
	assert_int_equal(ticks_in(rig, "work", TK_STATE_RUNNABLE), 500);
	assert_in_range(
		((struct tk_task *)tk_map_get_pointer(&rig->stacker.tasks.threads, 1))->kept.len, 1, 3);
}

TEST(a_wait_that_the_kernel_does_not_count_is_still_one_for_a_cpu)
{
	struct rig *rig = *state;

	poll_after(rig, 1, 'R', NULL, (struct tk_sched){ PERIOD_NS, 0, 1 });
	sample_running(rig, WORK);
	for (int i = 0; i < 9; i++)
		poll_after(rig, 1, 'R', NULL, (struct tk_sched){ 0 });
	finish(rig);
	assert_int_equal(ticks_in(rig, "work", TK_STATE_RUNNABLE), 9);
}

TEST(running_that_a_user_only_sampler_misses_is_in_the_kernel)
{
	struct rig *rig = *state;

	rig->accounts.user_only = true;
	for (int i = 0; i < 100; i++)
		poll_after(rig, 1, 'R', NULL, (struct tk_sched){ PERIOD_NS });
	finish(rig);
	assert_in_range(ticks_in(rig, "[incomplete: in the kernel]", TK_STATE_RUNNING), 98, 100);
	assert_int_equal(rig->accounts.lost_ticks, 0);
}

TEST(each_sample_keeps_its_own_metric_and_its_labels_then)
{
	struct rig *rig = *state;
	const struct tk_profile *profile = rig->stacker.live->profile;
	struct tk_event label = { TK_EVENT_LABEL, 1, 1, .note = { "job", "import" } };
	struct tk_event first = { TK_EVENT_SAMPLE, 1, 1, .sample = { 1, .weight = 5, 1, .id = 7 } };
	struct tk_event later = { TK_EVENT_SAMPLE, 1, 1,
		                      .sample = { 2, .weight = 4096, 1, .earlier = tk_stack_of(7) } };

	tk_stacker_apply(&rig->stacker, &label);
	tk_stacker_apply(&rig->stacker, &first);
	label.note.value = "";
	tk_stacker_apply(&rig->stacker, &label);
	tk_stacker_apply(&rig->stacker, &later);
	assert_int_equal(profile->samples.at[1].metric, 1);
	assert_int_equal(profile->samples.at[2].metric, 2);
	assert_int_equal(profile->samples.at[2].weight, 4096);
	assert_int_equal(profile->samples.at[2].stack, profile->samples.at[1].stack);
	assert_int_not_equal(profile->samples.at[2].labels, 0);
}

#define R(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
RUN(T(events_are_sorted_and_wait_for_the_watermark),
    T(only_a_process_that_came_and_went_unsampled_is_skipped),
    R(a_sleep_is_one_sample_with_its_time_and_duration),
    R(a_long_sleep_is_announced_once_before_it_ends), R(a_sleep_whose_snapshot_was_dropped_is_lost),
    R(a_gap_is_lost_unless_the_thread_has_not_moved),
    R(time_between_two_checks_needs_the_same_stack_at_both),
    R(each_state_adds_up_to_the_schedulers_count),
    R(a_wait_that_the_kernel_does_not_count_is_still_one_for_a_cpu),
    R(running_that_a_user_only_sampler_misses_is_in_the_kernel),
    R(each_sample_keeps_its_own_metric_and_its_labels_then))

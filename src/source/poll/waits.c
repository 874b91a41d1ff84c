/* The source of time off the CPU, for any sampler. A hook on each context switch would slow a
 * program that switches often, and would need root. So threads are polled. */
#include "base/clock.h"
#include "source/poll/accounts.h"
#include "source/poll/quota.h"
#include "source/poll/sleeper.h"

struct waits {
	struct tk_source base;
	struct tk_accounts accounts;
	struct tk_sleeper_copier copier;
	struct tk_quotas quotas;
};

struct waiter {
	struct tk_account account;
	struct tk_sleeper sleeper;
	struct tk_quota_account quota;
};

static struct waiter *waiter_of(const struct waits *waits, struct tk_followed *thread)
{
	return tk_source_thread(&waits->base, thread);
}

static struct tk_event *copy(void *context, struct tk_followed *thread, struct tk_events *events)
{
	struct waits *waits = context;

	return tk_sleeper_copy(&waits->copier, thread, &waiter_of(waits, thread)->sleeper, events);
}

static bool is_stale(void *context, struct tk_followed *thread)
{
	struct waits *waits = context;

	return tk_sleeper_is_stale(&waits->copier, thread, &waiter_of(waits, thread)->sleeper);
}

static struct tk_source *open_waits(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct waits *waits = calloc(1, sizeof(*waits));

	if (!waits) {
		tk_fail_memory(err);
		return NULL;
	}
	waits->base.poll_period_ns = tk_sampling_period(&setup->sampling);
	waits->copier.setup = *setup;
	waits->accounts = (struct tk_accounts){
		setup->polling, setup->user_only,    setup->mode == TK_MODE_OFF_CPU, copy, is_stale,
		waits,          setup->wants_wakers,
	};
	return &waits->base;
}

static void close_waits(struct tk_source *source)
{
	struct waits *waits = (struct waits *)source;

	tk_buffer_clear(&waits->copier.scratch);
	tk_quotas_clear(&waits->quotas);
	free(waits);
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct waits *waits = (struct waits *)source;
	const struct tk_thread_poll *polling = waits->accounts.polling;

	for (size_t i = 0; i < polling->checked.len; i++) {
		struct tk_followed *thread = polling->checked.at[i];
		struct waiter *waiter = waiter_of(waits, thread);

		tk_account_check(&waits->accounts, thread, &waiter->account, events);
		thread->sleep =
			waiter->account.is_asleep ? waiter->sleeper.facts : (struct tk_sleep_facts){ 0 };
	}
	for (size_t i = 0; i < polling->checked.len; i++) {
		struct tk_followed *thread = polling->checked.at[i];

		if (thread->is_gone && thread->tid == thread->pid)
			tk_quotas_forget(&waits->quotas, thread->pid);
		else if (!thread->is_gone && (thread->gained.run_ns || thread->gained.slices))
			tk_quota_check(&waits->quotas, thread->pid, &waiter_of(waits, thread)->quota,
			               polling->polled_ns);
	}
	source->losses.samples = waits->accounts.lost_ticks;
}

static bool observe(struct tk_source *source, struct tk_event *event)
{
	struct waits *waits = (struct waits *)source;

	if (event->type != TK_EVENT_SAMPLE || event->sample.metric != source->metric_id ||
	    event->sample.woken_tid)
		return true;
	struct tk_followed *thread = tk_threads_find(waits->accounts.polling->threads, event->tid);
	if (thread)
		tk_account_observe(&waits->accounts, thread, &waiter_of(waits, thread)->account, event);
	if (thread && event->sample.state == TK_STATE_RUNNABLE && event->sample.ticks &&
	    tk_quota_claim(&waiter_of(waits, thread)->quota, event->sample.duration_ns))
		event->sample.wait.reason = TK_REASON_QUOTA;
	if (waits->accounts.drops_running && event->sample.state == TK_STATE_RUNNING)
		event->sample.ticks = 0;
	return true;
}

static void cut(struct tk_source *source, uint64_t tick, struct tk_events *events)
{
	struct waits *waits = (struct waits *)source;
	const struct tk_threads *threads = waits->accounts.polling->threads;

	for (size_t i = 0; i < threads->list.len; i++) {
		struct tk_followed *thread = threads->list.at[i];

		if (!thread->is_gone)
			tk_account_cut(&waits->accounts, thread, &waiter_of(waits, thread)->account, tick,
			               events);
	}
	waits->accounts.cut_ns = tk_now_ns();
	source->losses.samples = waits->accounts.lost_ticks;
}

const struct tk_source_ops tk_source_waits = {
	.thread_size = sizeof(struct waiter),
	.open = open_waits,
	.close = close_waits,
	.after_poll = after_poll,
	.observe = observe,
	.cut = cut,
};

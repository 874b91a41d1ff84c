#include "record/capture/sources.h"

#include <poll.h>

#include "base/clock.h"

/* Over the sources that have that member. */
#define FOR_EACH(source, sources, member) \
	for (struct tk_source *const *at_ = (sources)->at, *(source); \
	     at_ < (sources)->at + (sources)->len && ((source) = *at_); at_++) \
		if ((source)->ops->member)

struct tk_source *tk_sources_open(struct tk_sources *sources, const struct tk_source_ops *ops,
                                  const struct tk_source_setup *setup, struct tk_error *err)
{
	if (sources->len == TK_MOST_SOURCES) {
		tk_error_set(err, 0, "a recording can have at most %d sources", TK_MOST_SOURCES);
		return NULL;
	}
	struct tk_source *source = ops->open(setup, err);
	if (!source)
		return NULL;
	source->ops = ops;
	source->metric_id = source->metric.name ? ++sources->metric_count : 0;
	source->thread_offset = sources->thread_size;
	sources->thread_size += (ops->thread_size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
	return sources->at[sources->len++] = source;
}

void tk_sources_close(struct tk_sources *sources)
{
	FOR_EACH (source, sources, close)
		source->ops->close(source);
	*sources = (struct tk_sources){ 0 };
}

bool tk_sources_follow(const struct tk_sources *sources, pid_t pid, pid_t tid, struct tk_error *err)
{
	FOR_EACH (source, sources, follow) {
		if (!source->ops->follow(source, pid, tid, err))
			return false;
	}
	return true;
}

void tk_sources_set_running(const struct tk_sources *sources, bool running)
{
	FOR_EACH (source, sources, set_running)
		source->ops->set_running(source, running);
}

bool tk_sources_sleep(const struct tk_sources *sources, int wake_fd, uint64_t until_ns,
                      uint64_t poll_ns)
{
	struct pollfd fds[TK_MOST_SOURCES + 1];

	until_ns = TK_MIN(until_ns, poll_ns);
	for (size_t i = 0; i < sources->len; i++) {
		struct tk_source *source = sources->at[i];
		struct tk_wakeup wakeup = source->ops->before_sleep ? source->ops->before_sleep(source)
		                                                    : (struct tk_wakeup){ -1, UINT64_MAX };

		fds[i] = (struct pollfd){ wakeup.fd, POLLIN, 0 };
		until_ns = TK_MIN(until_ns, wakeup.deadline_ns);
	}
	fds[sources->len] = (struct pollfd){ wake_fd, POLLIN, 0 };
	uint64_t now_ns = tk_now_ns();
	uint64_t timeout_ns = until_ns - TK_MIN(until_ns, now_ns);
	struct timespec timeout = tk_timespec(timeout_ns);
	struct tk_waking_cause cause = {
		.has_timed_out = ppoll(fds, sources->len + 1, &timeout, NULL) == 0 && timeout_ns,
	};

	cause.is_poll_due = tk_now_ns() >= poll_ns;
	for (size_t i = 0; i < sources->len; i++) {
		cause.is_readable = fds[i].revents;
		if (sources->at[i]->ops->after_sleep)
			sources->at[i]->ops->after_sleep(sources->at[i], cause);
	}
	return cause.is_poll_due;
}

static void give_metric(const struct tk_source *source, struct tk_events *events, size_t first)
{
	for (size_t i = first; i < events->list.len; i++) {
		if (events->list.at[i].event->type == TK_EVENT_SAMPLE)
			events->list.at[i].event->sample.metric = source->metric_id;
	}
}

/* In reverse order, so that the source of waits comes before its sampler. It copies threads that
 * were just seen asleep, and may wake at any moment. */
void tk_sources_after_poll(const struct tk_sources *sources, struct tk_events *events)
{
	for (size_t i = sources->len; i--;) {
		struct tk_source *source = sources->at[i];
		size_t first = events->list.len;

		if (source->ops->after_poll)
			source->ops->after_poll(source, events);
		give_metric(source, events, first);
	}
}

void tk_sources_collect(const struct tk_sources *sources, struct tk_events *events)
{
	uint64_t now_ns = tk_now_ns();

	FOR_EACH (source, sources, collect) {
		size_t first = events->list.len;

		source->collect_until_ns = now_ns;
		source->ops->collect(source, events);
		give_metric(source, events, first);
	}
}

void tk_sources_cut(const struct tk_sources *sources, uint64_t tick, struct tk_events *events)
{
	FOR_EACH (source, sources, cut) {
		size_t first = events->list.len;

		source->ops->cut(source, tick, events);
		give_metric(source, events, first);
	}
}

bool tk_sources_observe(const struct tk_sources *sources, struct tk_event *event)
{
	FOR_EACH (source, sources, observe) {
		if (!source->ops->observe(source, event))
			return false;
	}
	return true;
}

void tk_sources_set_recipe(const struct tk_sources *sources, const struct tk_recipe_change *change,
                           struct tk_events *events)
{
	FOR_EACH (source, sources, set_recipe)
		source->ops->set_recipe(source, change, events);
}

uint64_t tk_sources_cpu_time_ns(const struct tk_sources *sources)
{
	FOR_EACH (source, sources, cpu_time_ns)
		return source->ops->cpu_time_ns(source);
	return 0;
}

int tk_sources_kernel_name_program(const struct tk_sources *sources)
{
	FOR_EACH (source, sources, kernel_name_program)
		return source->ops->kernel_name_program(source);
	return -1;
}

struct tk_source tk_sources_summed(const struct tk_sources *sources)
{
	struct tk_source sum = { .holds_target_up = true };

	for (size_t i = 0; i < sources->len; i++) {
		const struct tk_source *source = sources->at[i];

		sum.losses.samples += source->losses.samples;
		sum.losses.side_events += source->losses.side_events;
		sum.losses.throttled += source->losses.throttled;
		sum.losses.skipped += source->losses.skipped;
		sum.user_only |= source->user_only;
		sum.is_unsteady |= source->is_unsteady;
		if (source->unread_ns)
			sum.unread_ns = TK_MIN(sum.unread_ns ?: UINT64_MAX, source->unread_ns);
		if (!source->poll_period_ns)
			continue;
		sum.poll_period_ns = TK_MIN(sum.poll_period_ns ?: UINT64_MAX, source->poll_period_ns);
		sum.holds_target_up &= source->holds_target_up;
	}
	return sum;
}

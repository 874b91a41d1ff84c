#include "source/inbox.h"

#include "base/clock.h"

struct tk_source *tk_inbox_open(struct tk_inbox *inbox, struct tk_source_metric metric)
{
	inbox->source = (struct tk_source){ metric };
	inbox->pid = getpid();
	return &inbox->source;
}

void tk_inbox_close(struct tk_source *source)
{
	struct tk_inbox *inbox = (struct tk_inbox *)source;

	pthread_mutex_lock(&inbox->lock);
	inbox->pid = 0;
	tk_events_clear(&inbox->events);
	inbox->events.dropped = 0;
	pthread_mutex_unlock(&inbox->lock);
}

/* Events get their times under the lock, so they are in order, and none comes late. */
void tk_inbox_collect(struct tk_source *source, struct tk_events *events)
{
	struct tk_inbox *inbox = (struct tk_inbox *)source;

	pthread_mutex_lock(&inbox->lock);
	tk_events_move_until(events, &inbox->events, source->collect_until_ns);
	source->losses.samples = inbox->events.dropped;
	pthread_mutex_unlock(&inbox->lock);
}

void tk_inbox_add(struct tk_inbox *inbox, struct tk_event *event, size_t most)
{
	pthread_mutex_lock(&inbox->lock);
	if (event) {
		event->pid = inbox->pid;
		event->time_ns = tk_now_ns();
	}
	if (inbox->pid && inbox->events.list.len < most)
		tk_events_add(&inbox->events, tk_move(event));
	pthread_mutex_unlock(&inbox->lock);
	free(event);
}

/* Another thread may have been changing the list, so it cannot be freed. */
void tk_inbox_after_fork(struct tk_inbox *inbox)
{
	pthread_mutex_init(&inbox->lock, NULL);
	inbox->pid = 0;
	inbox->events = (struct tk_events){ 0 };
}

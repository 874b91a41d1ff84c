#include "record/queue.h"

#include "base/hash.h"

/* No sender may be listening. */
#define MOST_CUT 256

void tk_queue_init(struct tk_queue *queue, size_t max_bytes)
{
	*queue = (struct tk_queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.max_bytes = max_bytes,
	};
}

void tk_queue_clear(struct tk_queue *queue)
{
	tk_events_clear(&queue->events);
	tk_vec_clear(&queue->cut);
}

/* False if others are to count for it. */
static bool survives_thinning(struct tk_queue *queue, struct tk_event *event, size_t bytes)
{
	struct tk_sample_event *sample = &event->sample;

	if (event->type != TK_EVENT_SAMPLE || !sample->may_be_thinned || sample->id ||
	    sample->forgets_id)
		return true;
	uint32_t factor = tk_thin(&queue->thinning, tk_group_size_for(bytes, queue->max_bytes),
	                          (uint32_t)tk_random_from(event->time_ns));

	queue->skipped_ticks += !factor;
	sample->ticks *= factor;
	sample->weight *= factor;
	return factor;
}

size_t tk_queue_send(struct tk_queue *queue, struct tk_events *events, size_t count)
{
	size_t dropped = 0;

	if (!count)
		return 0;
	pthread_mutex_lock(&queue->lock);
	for (size_t i = 0; i < count; i++) {
		struct tk_event *event = events->list.at[i].event;
		size_t bytes = __atomic_load_n(&queue->bytes, __ATOMIC_RELAXED);

		if (!survives_thinning(queue, event, bytes)) {
			free(event);
		} else if ((bytes < queue->max_bytes || !tk_sample_has_snapshot(event)) &&
		           tk_vec_push(&queue->events.list, events->list.at[i])) {
			__atomic_fetch_add(&queue->bytes, event->size, __ATOMIC_RELAXED);
		} else {
			dropped += tk_sample_has_snapshot(event) ? TK_MAX(event->sample.ticks, 1) : 1;
			free(event);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	events->list.len -= count;
	memmove(events->list.at, events->list.at + count, events->list.len * sizeof(*events->list.at));
	return dropped;
}

bool tk_queue_send_break(struct tk_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	bool ok = tk_vec_push(&queue->events.list, (struct tk_timed_event){ 0 });
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	return ok;
}

void tk_queue_close(struct tk_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

bool tk_queue_receive(struct tk_queue *queue, struct tk_events *events)
{
	struct tk_events spare = *events;

	pthread_mutex_lock(&queue->lock);
	while (!queue->events.list.len && !queue->closed)
		pthread_cond_wait(&queue->changed, &queue->lock);
	*events = queue->events;
	queue->events = spare;
	pthread_mutex_unlock(&queue->lock);
	return events->list.len;
}

void tk_queue_release(struct tk_queue *queue, struct tk_event *event)
{
	__atomic_fetch_sub(&queue->bytes, event->size, __ATOMIC_RELAXED);
	free(event);
}

void tk_queue_report_cut(struct tk_queue *queue, pid_t pid)
{
	pthread_mutex_lock(&queue->lock);
	if (queue->cut.len < MOST_CUT)
		(void)tk_vec_push(&queue->cut, pid);
	pthread_mutex_unlock(&queue->lock);
}

tk_pids tk_queue_take_cut(struct tk_queue *queue)
{
	tk_pids pids = { 0 };

	pthread_mutex_lock(&queue->lock);
	tk_swap(pids, queue->cut);
	pthread_mutex_unlock(&queue->lock);
	return pids;
}

#include "perfdata/deferred.h"

/* Takes the sample. NULL when memory runs out. */
static struct tk_event *with_frames(struct tk_event *sample, const struct tk_snapshot *frames)
{
	const struct tk_addresses *kernel = &sample->sample.snapshot.kernel;
	struct tk_sample_room room = { kernel->len, frames->fp_chain.len };
	struct tk_sample_builder builder;

	if (tk_sample_begin(&builder, &room, kernel->at, frames->fp_chain.at)) {
		builder.event->pid = sample->pid;
		builder.event->tid = sample->tid;
		builder.event->time_ns = sample->time_ns;
		builder.event->sample.metric = sample->sample.metric;
		builder.event->sample.weight = sample->sample.weight;
		builder.event->sample.snapshot.is_chain_only = true;
		builder.event->sample.snapshot.stack_is_cut = frames->stack_is_cut;
	}
	free(sample);
	return builder.event;
}

/* Without frames, a thread that has exited had none, and those of any other are missing. */
static void release(struct tk_deferred *deferred, struct tk_events *waiting,
                    const struct tk_snapshot *frames, bool has_exited)
{
	for (size_t i = 0; i < waiting->list.len; i++) {
		struct tk_event *sample = waiting->list.at[i].event;

		sample->sample.id = 0;
		sample->sample.snapshot.is_chain_only = false;
		sample->sample.snapshot.is_unreadable = !has_exited;
		tk_events_add(&deferred->ready, frames ? with_frames(sample, frames) : sample);
	}
	waiting->list.len = 0;
}

static void release_all(struct tk_deferred *deferred)
{
	for (size_t i = 0; i < deferred->by_thread.cap; i++) {
		struct tk_events *waiting = tk_map_pointer(deferred->by_thread.slots[i].value);

		if (!waiting)
			continue;
		release(deferred, waiting, NULL, false);
		tk_events_clear(waiting);
		free(waiting);
	}
	tk_map_clear(&deferred->by_thread);
}

void tk_deferred_clear(struct tk_deferred *deferred)
{
	release_all(deferred);
	tk_events_clear(&deferred->ready);
}

void tk_deferred_add(struct tk_deferred *deferred, struct tk_event *event)
{
	if (!event) {
		release_all(deferred);
		return;
	}
	uint64_t cookie = event->type == TK_EVENT_SAMPLE ? event->sample.id : 0;
	struct tk_events *waiting = tk_map_get_pointer(&deferred->by_thread, (uint32_t)event->tid);

	if (waiting && waiting->list.len &&
	    (cookie ? cookie != waiting->list.at->event->sample.id : event->type == TK_EVENT_EXIT))
		release(deferred, waiting, NULL, !cookie);
	if (!cookie) {
		tk_events_add(&deferred->ready, event);
		return;
	}
	if (!waiting && (waiting = calloc(1, sizeof(*waiting))) &&
	    !tk_map_put_pointer(&deferred->by_thread, (uint32_t)event->tid, waiting))
		free(tk_move(waiting));
	if (waiting && event->sample.ticks) {
		tk_events_add(waiting, event);
		return;
	}
	if (waiting)
		release(deferred, waiting, &event->sample.snapshot, false);
	deferred->ready.dropped += !waiting;
	free(event);
}

struct tk_event *tk_deferred_next(struct tk_deferred *deferred)
{
	size_t next = deferred->given++;

	if (next < deferred->ready.list.len)
		return tk_move(deferred->ready.list.at[next].event);
	deferred->given = deferred->ready.list.len = 0;
	return NULL;
}

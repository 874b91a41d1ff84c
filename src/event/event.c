#include "event/event.h"

#include "base/clock.h"

struct tk_event *tk_event_new(enum tk_event_type type, pid_t pid, pid_t tid, uint64_t time_ns,
                              size_t extra_size)
{
	size_t size = sizeof(struct tk_event) + extra_size;
	struct tk_event *event = malloc(size);

	if (!event)
		return NULL;
	memset(event, 0, sizeof(*event));
	event->type = type;
	event->pid = pid;
	event->tid = tid;
	event->time_ns = time_ns;
	event->size = size;
	return event;
}

struct tk_event *tk_event_new_map(pid_t pid, pid_t tid, uint64_t time_ns,
                                  const struct tk_region *region)
{
	size_t path_size = strlen(region->path) + 1;
	struct tk_event *event = tk_event_new(TK_EVENT_MAP, pid, tid, time_ns, path_size);

	if (event) {
		event->map.region = *region;
		event->map.region.path = memcpy(event->extra, region->path, path_size);
	}
	return event;
}

struct tk_event *tk_event_new_warning(const char *text)
{
	size_t size = strlen(text) + 1;
	struct tk_event *event = tk_event_new(TK_EVENT_WARNING, 0, 0, tk_now_ns(), size);

	if (event)
		memcpy(event->extra, text, size);
	return event;
}

struct tk_event *tk_event_new_span(pid_t pid, pid_t tid, enum tk_state state,
                                   struct tk_earlier_stack stack, uint64_t since_ns, uint64_t ticks,
                                   uint64_t period_ns)
{
	struct tk_event *event = tk_event_new(TK_EVENT_SAMPLE, pid, tid, tk_now_ns(), 0);

	if (event)
		event->sample = (struct tk_sample_event){
			.state = state,
			.weight = ticks * period_ns,
			.ticks = (uint32_t)TK_MIN(ticks, UINT32_MAX),
			.since_ns = since_ns,
			.duration_ns = state == TK_STATE_RUNNING ? 0 : ticks * period_ns,
			.earlier = stack,
		};
	return event;
}

static const char *copy_text(char **to, const char *text)
{
	const char *copy = *to;

	*to = stpcpy(*to, text) + 1;
	return copy;
}

struct tk_event *tk_event_new_named_sample(pid_t pid, pid_t tid, const struct tk_named_stack *stack)
{
	size_t size = sizeof(*stack) + strlen(stack->thread_name) + strlen(stack->label_key) +
	              strlen(stack->label_value) + 3;

	for (size_t i = 0; i < stack->frame_count; i++)
		size += sizeof(*stack->frames) + strlen(stack->frames[i].name) +
		        strlen(stack->frames[i].file) + 2;
	struct tk_event *event = tk_event_new(TK_EVENT_SAMPLE, pid, tid, 0, size);
	if (!event)
		return NULL;
	struct tk_named_stack *copy = (struct tk_named_stack *)event->extra;
	struct tk_named_frame *frames = (struct tk_named_frame *)(copy + 1);
	char *texts = (char *)(frames + stack->frame_count);

	*copy = *stack;
	copy->frames = frames;
	copy->thread_name = copy_text(&texts, stack->thread_name);
	copy->label_key = copy_text(&texts, stack->label_key);
	copy->label_value = copy_text(&texts, stack->label_value);
	for (size_t i = 0; i < stack->frame_count; i++) {
		frames[i].name = copy_text(&texts, stack->frames[i].name);
		frames[i].file = copy_text(&texts, stack->frames[i].file);
		frames[i].line = stack->frames[i].line;
	}
	event->sample.named = copy;
	event->sample.earlier.otherwise = TK_STOP_LOST;
	return event;
}

struct tk_event *tk_event_new_note(enum tk_event_type type, pid_t pid, pid_t tid,
                                   const struct tk_note *note)
{
	size_t name_size = strlen(note->name) + 1;
	size_t value_size = strlen(note->value) + 1;
	struct tk_event *event = tk_event_new(type, pid, tid, tk_now_ns(), name_size + value_size);

	if (event) {
		event->note.name = memcpy(event->extra, note->name, name_size);
		event->note.value = memcpy((char *)event->extra + name_size, note->value, value_size);
		event->note.since_ns = TK_MIN(note->since_ns ?: UINT64_MAX, event->time_ns);
		event->note.owner_mem_addr = note->owner_mem_addr;
	}
	return event;
}

struct tk_event *tk_event_new_heap(pid_t pid, uint64_t time_ns, struct tk_heap_change change)
{
	size_t size = change.class_name ? strlen(change.class_name) + 1 : 0;
	struct tk_event *event = tk_event_new(TK_EVENT_HEAP, pid, pid, time_ns, size);

	if (event) {
		event->heap = change;
		event->heap.class_name = size ? memcpy(event->extra, change.class_name, size) : NULL;
	}
	return event;
}

struct tk_event *tk_event_new_named(enum tk_event_type type, pid_t pid, pid_t tid, uint64_t time_ns,
                                    const char *name)
{
	struct tk_event *event = tk_event_new(type, pid, tid, time_ns, 0);

	if (event)
		memcpy(event->name, name, strnlen(name, sizeof(event->name) - 1));
	return event;
}

static struct tk_addresses copy_addresses(uint64_t **to, const void *from, size_t len)
{
	struct tk_addresses copy = { *to, len };

	if (len)
		memcpy(*to, from, len * sizeof(**to));
	*to += len;
	return copy;
}

bool tk_sample_begin(struct tk_sample_builder *builder, const struct tk_sample_room *room,
                     const void *kernel_frames, const void *fp_frames)
{
	size_t size = (room->kernel_frames + room->fp_frames) * sizeof(uint64_t) +
	              room->spans * sizeof(struct tk_span) + room->managed_bytes + room->stack_bytes;
	struct tk_event *event = tk_event_new(TK_EVENT_SAMPLE, 0, 0, 0, size);

	*builder = (struct tk_sample_builder){ .event = event };
	if (!event)
		return false;
	struct tk_snapshot *snapshot = &event->sample.snapshot;
	uint64_t *next = event->extra;
	event->sample.ticks = 1;
	snapshot->kernel = copy_addresses(&next, kernel_frames, room->kernel_frames);
	snapshot->fp_chain = copy_addresses(&next, fp_frames, room->fp_frames);
	snapshot->stack.spans = builder->spans = (struct tk_span *)next;
	builder->spans_left = room->spans;
	snapshot->managed.bytes = builder->managed = (uint8_t *)(builder->spans + room->spans);
	builder->managed_left = room->managed_bytes;
	builder->bytes = builder->managed + room->managed_bytes;
	builder->bytes_left = room->stack_bytes;
	return true;
}

void tk_sample_add_managed(struct tk_sample_builder *builder, const void *bytes, size_t len)
{
	if (!builder->event || !len || len > builder->managed_left)
		return;
	builder->managed = mempcpy(builder->managed, bytes, len);
	builder->managed_left -= len;
	builder->event->sample.snapshot.managed.len += len;
}

void tk_sample_add_memory(struct tk_sample_builder *builder, uint64_t mem_addr, const void *bytes,
                          size_t len)
{
	if (!builder->spans || !len || len > builder->bytes_left)
		return;
	struct tk_memory *memory = &builder->event->sample.snapshot.stack;
	struct tk_span *last = memory->count ? &builder->spans[memory->count - 1] : NULL;

	if (last && last->mem_addr + last->len == mem_addr) {
		last->len += len;
	} else if (builder->spans_left) {
		builder->spans_left--;
		builder->spans[memory->count++] = (struct tk_span){ mem_addr, builder->bytes, len };
	} else {
		return;
	}
	memcpy(builder->bytes, bytes, len);
	builder->bytes += len;
	builder->bytes_left -= len;
}

void tk_events_add(struct tk_events *events, struct tk_event *event)
{
	if (event && tk_vec_push(&events->list, (struct tk_timed_event){ event->time_ns, event }))
		return;
	free(event);
	events->dropped++;
}

void tk_events_move_until(struct tk_events *into, struct tk_events *from, uint64_t until_ns)
{
	size_t moved = 0;

	while (moved < from->list.len && from->list.at[moved].time_ns <= until_ns)
		tk_events_add(into, from->list.at[moved++].event);
	from->list.len -= moved;
	if (moved)
		memmove(from->list.at, from->list.at + moved, from->list.len * sizeof(*from->list.at));
}

void tk_events_clear(struct tk_events *events)
{
	for (size_t i = 0; i < events->list.len; i++)
		free(events->list.at[i].event);
	tk_vec_clear(&events->list);
}

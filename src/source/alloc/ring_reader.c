#include "source/alloc/ring_reader.h"

#include "base/clock.h"
#include "source/alloc/weight.h"
#include "source/registers.h"

/* An empty ring starts over beyond this, so that little of it is ever in memory. */
#define USUAL_BYTES (256 * TK_KIB)
/* A collector that has been quiet for this long has freed all that it found dead. */
#define COLLECTOR_QUIET_NS (250 * TK_MS)
/* At most, in the allocator's heap and in the hooks' tables. */
#define BYTES_BESIDE_A_BLOCK 32
#define BYTES_BESIDE_A_SAMPLE 4096
#define PROCESS_FLAGS \
	(TK_BLOCK_IS_MAPPING | TK_ALLOCATION_IS_COLLECTED | TK_ALLOCATION_AWAITS_CLASS | \
	 TK_ALLOCATION_IS_OF_VM)

void tk_ring_reader_clear(struct tk_ring_reader *reader)
{
	tk_map_clear(&reader->tids);
}

/* NULL unless a whole one is at the tail. */
static const struct tk_ring_record *next_record(struct tk_ring_reader *reader)
{
	uint64_t head = reader->end ?: reader->ring->head;

	for (head = TK_MIN(head, reader->tail + TK_RING_SIZE); reader->tail < head;
	     reader->tail += TK_RING_ALIGNMENT) {
		const struct tk_ring_record *record = tk_ring_at(reader->ring, reader->tail);

		if (atomic_load_explicit(&record->tag, memory_order_acquire) == ~reader->tail)
			return record;
		if (!reader->has_ended)
			break;
	}
	return NULL;
}

/* The process can have a clock of its own. */
static uint64_t time_of(const struct tk_ring_reader *reader, uint64_t time_ns, uint64_t now_ns)
{
	return time_ns < reader->opened_ns || time_ns > now_ns ? now_ns
	                                                       : TK_MAX(time_ns, reader->read_ns);
}

uint64_t tk_ring_reader_next_ns(struct tk_ring_reader *reader)
{
	const struct tk_ring_record *record = next_record(reader);

	return record ? time_of(reader, record->time_ns, tk_now_ns()) : 0;
}

static pid_t outer_tid(struct tk_ring_reader *reader, uint32_t inner_tid)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };

	if (reader->ring->pid == (uint32_t)reader->pid)
		return (pid_t)inner_tid;
	if (!tk_map_get(&reader->tids, inner_tid) && tk_proc_threads(reader->pid, &tids)) {
		tk_map_clear(&reader->tids);
		tk_map_put(&reader->tids, inner_tid, (uint64_t)reader->pid);
	}
	for (size_t i = 0; i < tids.len; i++)
		tk_map_put(&reader->tids, (uint64_t)tk_proc_inner_id(tids.at[i]), (uint64_t)tids.at[i]);
	return (pid_t)tk_map_get(&reader->tids, inner_tid) ?: reader->pid;
}

static void copy_text(char *to, struct tk_reader from)
{
	size_t len = TK_MIN(from.len, TK_RING_CLASS_SIZE - 1);

	if (len)
		memcpy(to, from.data, len);
	to[len] = '\0';
}

static struct tk_event *read_sample(struct tk_ring_reader *reader, struct tk_reader r)
{
	const uint8_t *start = tk_read_bytes(&r, sizeof(struct tk_ring_sample));
	struct tk_sample_builder builder;
	struct tk_ring_sample sent;

	if (!start)
		return NULL;
	memcpy(&sent, start, sizeof(sent));
	struct tk_reader class = tk_read_slice(&r, sent.class_size);
	struct tk_reader managed = tk_read_slice(&r, sent.managed_len);
	struct tk_reader spans[] = { tk_read_slice(&r, sent.spans[0].len),
		                         tk_read_slice(&r, sent.spans[1].len) };
	struct tk_sample_room room = {
		.spans = TK_COUNT(spans),
		.managed_bytes = managed.len,
		.stack_bytes = spans[0].len + spans[1].len + (class.len ? TK_RING_CLASS_SIZE : 0),
	};
	if (r.bad || managed.len % sizeof(uint64_t) ||
	    (managed.len && managed.len < sizeof(struct tk_vm_thread)) ||
	    !tk_sample_begin(&builder, &room, NULL, NULL))
		return NULL;
	tk_sample_add_managed(&builder, managed.data, managed.len);
	for (size_t i = 0; i < TK_COUNT(spans); i++)
		tk_sample_add_memory(&builder, sent.spans[i].mem_addr, spans[i].data, spans[i].len);
	struct tk_sample_event *sample = &builder.event->sample;
	sample->allocation = (struct tk_allocation){
		.id = sent.id,
		.size = sent.size,
		.mem_addr = sent.mem_addr,
		.flags = (sent.flags & PROCESS_FLAGS) | TK_ALLOCATION_IS_IN_HOOK,
	};
	if (class.len) {
		copy_text((char *)builder.bytes, class);
		sample->allocation.class_name = (const char *)builder.bytes;
	}
	tk_weigh_allocation(sample, sent.size, 1, reader->interval, sent.odds ?: 1, reader->read_ns);
	tk_read_hook_regs(tk_reader_of(sent.regs, sizeof(sent.regs)), &sample->snapshot.regs);
	sample->snapshot.stack_is_cut = sent.is_cut;
	reader->bytes +=
		sample->weight + sample->allocation.objects * BYTES_BESIDE_A_BLOCK + BYTES_BESIDE_A_SAMPLE;
	builder.event->pid = reader->pid;
	builder.event->tid = outer_tid(reader, sent.tid);
	builder.event->time_ns = reader->read_ns;
	return builder.event;
}

static struct tk_event *read_change(struct tk_ring_reader *reader, struct tk_reader r)
{
	char class_name[TK_RING_CLASS_SIZE];
	struct tk_heap_change change = { 0 };

	tk_reader_skip(&r, sizeof(struct tk_ring_record));
	uint64_t type = tk_read_u64(&r);
	change.type = type <= TK_HEAP_ENDED && type != TK_HEAP_FORKED ? type : TK_HEAP_TIME_PASSED;
	change.id = tk_read_u64(&r);
	change.size = tk_read_u64(&r);
	change.mem_addr = tk_read_u64(&r);
	copy_text(class_name, tk_read_slice(&r, tk_reader_left(&r)));
	change.class_name = type == TK_HEAP_CLASS ? class_name : NULL;
	reader->has_lost_frees |= type == TK_HEAP_FREES_LOST;
	return tk_event_new_heap(reader->pid, reader->read_ns, change);
}

static void tell(struct tk_ring_reader *reader, struct tk_heap_change change, uint64_t time_ns,
                 struct tk_events *events)
{
	tk_events_add(events, tk_event_new_heap(reader->pid, time_ns, change));
}

/* The sample whose free was lost may be anywhere in the ring, so this waits until all is read. */
static void count_losses(struct tk_ring_reader *reader, bool is_empty, struct tk_events *events)
{
	struct tk_alloc_ring *ring = reader->ring;
	uint64_t lost_frees = ring->lost_frees + !!(ring->notes & TK_RING_IS_ABANDONED);
	uint64_t lost_bytes = ring->lost_bytes;

	if (lost_frees != reader->lost_frees)
		reader->frees_lost_at = ring->head ?: 1;
	reader->lost_frees = lost_frees;
	if (reader->frees_lost_at && (reader->tail >= reader->frees_lost_at ||
	                              (is_empty && (reader->end || reader->has_ended)))) {
		tell(reader, (struct tk_heap_change){ TK_HEAP_FREES_LOST }, reader->read_ns, events);
		reader->has_lost_frees = true;
		reader->frees_lost_at = 0;
	}
	reader->lost_samples = ring->lost_samples;
	if (lost_bytes <= reader->lost_bytes)
		return;
	struct tk_event *lost =
		tk_event_new_span(reader->pid, reader->pid, TK_STATE_RUNNING, tk_stack_of(0), 0, 0, 0);
	if (lost) {
		lost->time_ns = reader->read_ns;
		lost->sample.weight = TK_MIN(lost_bytes - reader->lost_bytes, UINT64_C(1) << 52);
		lost->sample.allocation.objects = 1;
	}
	reader->lost_bytes = lost_bytes;
	tk_events_add(events, lost);
}

/* It is read before the records are, so that the frees that it speaks of come first. */
static uint64_t collected_id(const struct tk_alloc_ring *ring, uint64_t now_ns)
{
	uint64_t freed_id = ring->newest_freed_id;
	uint64_t paused_id = ring->paused_id;

	return now_ns > ring->collector_ns + COLLECTOR_QUIET_NS ? TK_MAX(freed_id, paused_id)
	                                                        : freed_id;
}

static void start_next_lap(struct tk_ring_reader *reader)
{
	uint64_t next_lap = reader->tail - reader->tail % TK_RING_SIZE + TK_RING_SIZE;

	if (reader->tail % TK_RING_SIZE > USUAL_BYTES && !reader->end &&
	    atomic_compare_exchange_strong(&reader->ring->head, &(uint64_t){ reader->tail }, next_lap))
		reader->tail = next_lap;
}

void tk_ring_read(struct tk_ring_reader *reader, size_t most_bytes, uint64_t since_ns,
                  struct tk_events *events)
{
	uint64_t collected = collected_id(reader->ring, tk_now_ns());
	const struct tk_ring_record *record;

	reader->read_ns = TK_MAX(reader->read_ns, reader->opened_ns);
	for (size_t bytes = 0; (record = next_record(reader)) && bytes < most_bytes;) {
		uint32_t size = record->size;
		uint32_t type = record->type;

		if (!size || size % TK_RING_ALIGNMENT ||
		    size > TK_RING_SIZE - reader->tail % TK_RING_SIZE) {
			size = TK_RING_ALIGNMENT;
			reader->frees_lost_at = reader->tail + size;
			type = TK_RING_PADDING;
		}
		reader->read_ns = time_of(reader, record->time_ns, tk_now_ns());
		if (type == TK_RING_SAMPLE && reader->read_ns >= since_ns)
			tk_events_add(events, read_sample(reader, tk_reader_of(record, size)));
		else if (type == TK_RING_CHANGE)
			tk_events_add(events, read_change(reader, tk_reader_of(record, size)));
		reader->tail += size;
		bytes += sizeof(struct tk_event) + (type == TK_RING_PADDING ? 0 : size);
	}
	count_losses(reader, !record, events);
	if (!record && collected > reader->collected_id)
		tell(reader, (struct tk_heap_change){ TK_HEAP_COLLECTED, reader->collected_id = collected },
		     reader->read_ns, events);
	start_next_lap(reader);
	reader->ring->tail = reader->tail;
}

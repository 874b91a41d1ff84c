/* The records are those of perf_event_open(2), "MMAP layout". */
#include "perfdata/replay.h"

#include "source/kernel/perf_sample.h"
#include "source/kernel/side_events.h"
#include "unwind/arch/arch.h"

/* Where a file has no rounds, or huge ones, its order is trusted beyond this many bytes. */
#define MOST_WAITING_BYTES (64 * TK_MIB)

/* Older headers lack these. */
#define FORMAT_LOST (1 << 4)
#define BRANCH_HW_INDEX (1 << 17)
#define BRANCH_COUNTERS (1 << 19)
#define BRANCH_SIZE 24
#define RECORD_CALLCHAIN_DEFERRED 22

void tk_perf_replay_clear(struct tk_perf_replay *replay)
{
	tk_deferred_clear(&replay->deferred);
	tk_events_clear(&replay->waiting);
	tk_perf_file_clear(&replay->file);
}

static size_t bytes_for(uint64_t present, uint64_t fields)
{
	return (size_t)__builtin_popcountll(present & fields) * sizeof(uint64_t);
}

static uint64_t read_if(struct tk_reader *r, const struct tk_perf_counter *counter, uint64_t field)
{
	return counter->sample_type & field ? tk_read_u64(r) : 0;
}

/* perf sees to it that all counters have their id in the same place. */
static uint32_t counter_of(const struct tk_perf_header *header, const struct tk_perf_record *record)
{
	uint64_t type = header->counters.at->sample_type;
	size_t place = record->body.len - sizeof(uint64_t);

	if (header->counters.len == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		place = type & PERF_SAMPLE_IDENTIFIER
		            ? 0
		            : bytes_for(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
		                                  PERF_SAMPLE_ADDR);
	else if (!(type & PERF_SAMPLE_IDENTIFIER))
		place -= bytes_for(type, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	struct tk_reader id = tk_reader_at(&record->body, place);
	return (uint32_t)(tk_map_get(&header->counters_by_id, tk_read_u64(&id)) ?: 1) - 1;
}

static void skip_readings(struct tk_reader *r, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? tk_read_u64(r) : 1;

	tk_reader_skip(
		r, bytes_for(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	tk_reader_skip(r, TK_MIN(count, UINT16_MAX) *
	                      (sizeof(uint64_t) + bytes_for(format, PERF_FORMAT_ID | FORMAT_LOST)));
}

static void skip_branches(struct tk_reader *r, uint64_t type)
{
	uint64_t count = tk_read_u64(r);

	tk_reader_skip(r, bytes_for(type, BRANCH_HW_INDEX));
	tk_reader_skip(r, TK_MIN(count, UINT16_MAX) * (BRANCH_SIZE + bytes_for(type, BRANCH_COUNTERS)));
}

const struct tk_arch *tk_perf_replay_arch(const struct tk_perf_replay *replay)
{
	const char *name = tk_perf_header_text(&replay->file.header, replay->file.header.arch);

	return *name ? tk_arch_named(name) : tk_arch_host();
}

/* Reads from the call chain on. */
static struct tk_event *read_stack(struct tk_perf_replay *replay,
                                   const struct tk_perf_counter *counter,
                                   struct tk_perf_record *record, struct tk_reader ip)
{
	const uint64_t copy = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	struct tk_reader *r = &record->body;
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct tk_perf_chain chain = { 0 };

	if (counter->sample_type & PERF_SAMPLE_CALLCHAIN) {
		chain = tk_perf_read_chain(r);
		replay->has_call_graphs = true;
	}
	if (counter->sample_type & PERF_SAMPLE_RAW)
		tk_reader_skip(r, tk_read_u32(r));
	if (counter->sample_type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(r, counter->branch_sample_type);
	bool has_copy = (counter->sample_type & copy) == copy;
	if (has_copy && tk_perf_replay_arch(replay)) {
		replay->has_copied_stacks = true;
		struct tk_event *event =
			tk_perf_read_snapshot(r, &chain, tk_perf_replay_arch(replay), counter->regs_mask);
		if (event)
			event->sample.snapshot.is_precise =
				record->misc & PERF_RECORD_MISC_EXACT_IP && mode == PERF_RECORD_MISC_USER;
		return event;
	}
	replay->has_unused_stacks |= (has_copy && !chain.user.len) ||
	                             counter->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
	if (!chain.kernel.len && !chain.user.len && !chain.cookie &&
	    mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER)
		*(mode == PERF_RECORD_MISC_KERNEL ? &chain.kernel : &chain.user) = ip;
	struct tk_event *event = r->bad ? NULL : tk_perf_chain_snapshot(&chain);
	if (!event)
		return NULL;
	event->sample.id = chain.cookie;
	event->sample.snapshot.stack_is_cut =
		(chain.kernel.len + chain.user.len) / sizeof(uint64_t) == counter->max_frames;
	return event;
}

static struct tk_event *read_sample(struct tk_perf_replay *replay, uint32_t index,
                                    struct tk_perf_record *record)
{
	const struct tk_perf_counter *counter = &replay->file.header.counters.at[index];
	struct tk_reader *r = &record->body;

	read_if(r, counter, PERF_SAMPLE_IDENTIFIER);
	struct tk_reader ip = tk_read_slice(r, bytes_for(counter->sample_type, PERF_SAMPLE_IP));
	uint64_t task = read_if(r, counter, PERF_SAMPLE_TID);
	uint64_t time_ns = read_if(r, counter, PERF_SAMPLE_TIME);
	tk_reader_skip(r, bytes_for(counter->sample_type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
	                                                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
	uint64_t period = read_if(r, counter, PERF_SAMPLE_PERIOD);
	if (counter->sample_type & PERF_SAMPLE_READ)
		skip_readings(r, counter->read_format);
	struct tk_event *event = read_stack(replay, counter, record, ip);
	if (!event)
		return NULL;
	event->pid = (pid_t)(uint32_t)task;
	event->tid = (pid_t)(task >> 32);
	event->time_ns = time_ns;
	event->sample.weight = period ?: (counter->is_frequency ? 0 : counter->rate) ?: 1;
	event->sample.metric = index; /* until the import has a row for that counter */
	return event;
}

static uint64_t time_of(const struct tk_perf_counter *counter, const struct tk_perf_record *record)
{
	size_t back =
		bytes_for(counter->sample_type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
	                                        PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	struct tk_reader trailer = tk_reader_at(&record->body, record->body.len - back);

	return counter->has_trailers ? read_if(&trailer, counter, PERF_SAMPLE_TIME) : 0;
}

/* It is a sample with no ticks, as deferred.h wants it. Only its trailer says whose it is. */
static struct tk_event *read_deferred_frames(const struct tk_perf_counter *counter,
                                             struct tk_perf_record *record)
{
	struct tk_reader *r = &record->body;
	uint64_t cookie = tk_read_u64(r);
	uint64_t count = tk_read_u64(r);
	struct tk_perf_chain chain = { .user = tk_read_slice(r, TK_MIN(count, UINT16_MAX) *
		                                                        sizeof(uint64_t)) };
	uint64_t task = read_if(r, counter, PERF_SAMPLE_TID);

	if (!cookie)
		tk_reader_spoil(r);
	struct tk_event *event = r->bad ? NULL : tk_perf_chain_snapshot(&chain);
	if (!event)
		return NULL;
	event->tid = (pid_t)(task >> 32);
	event->time_ns = time_of(counter, record);
	event->sample.id = cookie;
	event->sample.ticks = 0;
	event->sample.snapshot.stack_is_cut = count == counter->max_frames;
	return event;
}

/* False for a record that makes no event. */
static bool read_event(struct tk_perf_replay *replay, struct tk_perf_record *record,
                       struct tk_event **event)
{
	const struct tk_perf_header *header = &replay->file.header;
	uint32_t index = counter_of(header, record);
	struct tk_reader *r = &record->body;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		*event = read_sample(replay, index, record);
		return true;
	case RECORD_CALLCHAIN_DEFERRED:
		*event = read_deferred_frames(&header->counters.at[index], record);
		return true;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (record->misc & PERF_RECORD_MISC_MMAP_DATA)
			return false;
		*event = tk_side_event_of_map(record, time_of(&header->counters.at[index], record));
		return true;
	case PERF_RECORD_FORK:
		/* perf makes these up for threads that were there already. */
		if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
			return false;
		/* fall through */
	case PERF_RECORD_COMM:
	case PERF_RECORD_EXIT:
		*event = tk_side_event_of_task(record, time_of(&header->counters.at[index], record));
		return true;
	case PERF_RECORD_LOST:
		tk_reader_skip(r, sizeof(uint64_t));
		replay->lost_records += tk_read_u64(r);
		return false;
	case PERF_RECORD_LOST_SAMPLES:
		replay->lost_samples += tk_read_u64(r);
		return false;
	default:
		replay->throttled += record->type == PERF_RECORD_THROTTLE;
		return false;
	}
}

static void release_until(struct tk_perf_replay *replay, uint64_t time_ns)
{
	replay->file.header.failed |= !tk_vec_sort_by_key(&replay->waiting.list);
	replay->ready = tk_vec_rank(&replay->waiting.list, time_ns);
}

static void add_event(struct tk_perf_replay *replay, struct tk_event *event)
{
	const struct tk_perf_counter *first = replay->file.header.counters.at;
	/* Unless all have times, the file's order is the only one. */
	uint64_t key = first->has_trailers && event->time_ns != UINT64_MAX ? event->time_ns : 0;

	if (!tk_vec_push(&replay->waiting.list, (struct tk_timed_event){ key, event })) {
		replay->file.header.failed = true;
		free(event);
		return;
	}
	replay->latest_ns = TK_MAX(replay->latest_ns, key);
	replay->waiting_bytes += event->size;
	if (replay->waiting_bytes <= MOST_WAITING_BYTES)
		return;
	release_until(replay, 0);
	replay->ready = replay->waiting.list.len / 2 + 1;
}

static void read_until_ready(struct tk_perf_replay *replay)
{
	struct tk_perf_file *file = &replay->file;
	struct tk_perf_record record;

	while (!replay->ready && !replay->has_ended) {
		struct tk_event *event = NULL;

		if (!tk_perf_file_next(file, &record)) {
			replay->has_ended = true;
			/* A newer perf sums up at the end what the kernel has told of already. */
			replay->lost_samples = TK_MAX(replay->lost_samples, replay->lost_records);
			release_until(replay, UINT64_MAX);
		} else if (record.type == TK_PERF_RECORD_ROUND) {
			release_until(replay, replay->last_round_ns);
			replay->last_round_ns = replay->latest_ns;
		} else if (!file->header.counters.len) {
			tk_perf_file_spoil(file, "a record comes before any event is described");
		} else if (!read_event(replay, &record, &event)) {
			continue;
		} else if (event) {
			add_event(replay, event);
		} else if (record.body.bad) {
			tk_perf_file_spoil(file, "a record is too short for what it should hold");
		} else {
			file->header.failed = true;
		}
	}
}

static struct tk_event *next_in_order(struct tk_perf_replay *replay)
{
	__auto_type list = &replay->waiting.list;

	if (replay->given == replay->ready) {
		if (replay->given)
			memmove(list->at, list->at + replay->given,
			        (list->len -= replay->given) * sizeof(*list->at));
		replay->given = replay->ready = 0;
		read_until_ready(replay);
	}
	if (replay->given == replay->ready)
		return NULL;
	struct tk_event *event = tk_move(list->at[replay->given].event);
	replay->given++;
	replay->waiting_bytes -= event->size;
	return event;
}

struct tk_event *tk_perf_replay_next(struct tk_perf_replay *replay)
{
	struct tk_event *event;

	for (bool has_more = true; !(event = tk_deferred_next(&replay->deferred)) && has_more;) {
		has_more = (event = next_in_order(replay));
		tk_deferred_add(&replay->deferred, event);
	}
	replay->file.header.failed |= replay->deferred.ready.dropped;
	return event;
}

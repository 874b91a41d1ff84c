/* The records are those of perf_event_open(2), "MMAP layout". */
#include "sampler/side_events.h"

#include <sys/sysmacros.h>

struct collection {
	struct tk_events *events;
	uint64_t lost;
};

bool tk_side_events_open(struct tk_side_events *side, int epoll_fd, struct tk_error *err)
{
	struct perf_event_attr attr = tk_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.disabled = 0;
	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	return tk_perf_group_open(&side->group, &attr, 256 * TK_KIB, 0, err) &&
	       tk_perf_group_watch(&side->group, epoll_fd, err);
}

static struct tk_event *read_map(struct tk_reader *r, uint64_t time_ns)
{
	pid_t pid = (pid_t)tk_read_u32(r);
	pid_t tid = (pid_t)tk_read_u32(r);
	struct tk_region region = { 0 };

	region.start_mem_addr = tk_read_u64(r);
	region.end_mem_addr = region.start_mem_addr + tk_read_u64(r);
	region.file_off = tk_read_u64(r);
	uint32_t major = tk_read_u32(r);
	region.device = makedev(major, tk_read_u32(r));
	region.inode = tk_read_u64(r);
	region.generation = tk_read_u64(r);
	tk_reader_skip(r, 8);
	region.path = tk_read_string(r);
	if (!region.inode)
		region.file_off = 0;
	return tk_event_new_map(pid, tid, time_ns, &region);
}

static struct tk_event *read_name(struct tk_reader *r, enum tk_event_type type, uint64_t time_ns)
{
	pid_t pid = (pid_t)tk_read_u32(r);
	pid_t tid = (pid_t)tk_read_u32(r);

	return tk_event_new_named(type, pid, tid, time_ns, tk_read_string(r));
}

static struct tk_event *read_task(struct tk_reader *r, enum tk_event_type type, uint64_t time_ns)
{
	struct tk_event *event =
		tk_event_new(type, (pid_t)tk_peek_u32(r, 0), (pid_t)tk_peek_u32(r, 8), time_ns, 0);

	if (event) {
		event->parent.pid = (pid_t)tk_peek_u32(r, 4);
		event->parent.tid = (pid_t)tk_peek_u32(r, 12);
	}
	return event;
}

struct tk_event *tk_side_event_of_task(struct tk_perf_record *record, uint64_t time_ns)
{
	bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;

	if (record->type == PERF_RECORD_COMM)
		return read_name(&record->body, is_exec ? TK_EVENT_EXEC : TK_EVENT_NAME, time_ns);
	return read_task(&record->body,
	                 record->type == PERF_RECORD_FORK ? TK_EVENT_FORK : TK_EVENT_EXIT, time_ns);
}

static void take(void *context, struct tk_perf_record *record)
{
	struct collection *collection = context;
	struct tk_reader *r = &record->body;
	struct tk_reader trailer = tk_reader_at(r, r->len - sizeof(uint64_t));
	uint64_t time_ns = tk_read_u64(&trailer);
	struct tk_event *event;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		event = read_map(r, time_ns);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event = tk_side_event_of_task(record, time_ns);
		break;
	case PERF_RECORD_LOST:
		tk_reader_skip(r, 8);
		collection->lost += tk_read_u64(r);
		event = tk_event_new(TK_EVENT_GAP, 0, 0, time_ns, 0);
		break;
	default:
		return;
	}
	tk_events_add(collection->events, event);
}

uint64_t tk_side_events_collect(struct tk_side_events *side, struct tk_events *events)
{
	struct collection collection = { events, 0 };

	tk_perf_group_read(&side->group, take, &collection);
	return collection.lost;
}

/* An event runs while its thread is on its CPU, and a read includes the copies that were inherited.
 */
uint64_t tk_side_events_cpu_time_ns(const struct tk_side_events *side)
{
	uint64_t total_ns = 0;

	for (size_t i = 0; i < side->group.fds.len; i++) {
		uint64_t count_and_running_ns[2];

		if (read(side->group.fds.at[i], count_and_running_ns, sizeof(count_and_running_ns)) > 0)
			total_ns += count_and_running_ns[1];
	}
	return total_ns;
}

/* The records are those of perf_event_open(2), "MMAP layout". */
#include "source/kernel/side_events.h"

#include <sys/epoll.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/text.h"

#define MISC_MMAP_BUILD_ID (1 << 14)

struct side_events {
	struct tk_source base;
	struct tk_perf_group group;
	int epoll_fd;
	const struct tk_thread_poll *polling;
	struct tk_events *events;
};

void tk_perf_format_build_id(char hex[2 * TK_PERF_BUILD_ID_SIZE + 1], struct tk_reader bytes)
{
	bytes.len = TK_MIN(bytes.len, TK_PERF_BUILD_ID_SIZE);
	tk_format_hex(hex, bytes);
	if (!hex[strspn(hex, "0")])
		*hex = '\0';
}

/* The older form has neither an inode nor a build-id. */
struct tk_event *tk_side_event_of_map(struct tk_perf_record *record, uint64_t time_ns)
{
	struct tk_reader *r = &record->body;
	pid_t pid = (pid_t)tk_read_u32(r);
	pid_t tid = (pid_t)tk_read_u32(r);
	struct tk_region region = { .start_mem_addr = tk_read_u64(r) };
	struct tk_reader build_id = { 0 };
	uint64_t len = tk_read_u64(r);

	region.end_mem_addr = region.start_mem_addr + TK_MIN(len, ~region.start_mem_addr);
	region.file_off = tk_read_u64(r);
	if (record->type == PERF_RECORD_MMAP2 && record->misc & MISC_MMAP_BUILD_ID) {
		uint8_t size = (uint8_t)tk_read_u32(r);

		build_id = tk_read_slice(r, TK_PERF_BUILD_ID_SIZE);
		build_id.len = TK_MIN(size, build_id.len);
	} else if (record->type == PERF_RECORD_MMAP2) {
		uint32_t major = tk_read_u32(r);

		region.device = makedev(major, tk_read_u32(r));
		region.inode = tk_read_u64(r);
		region.generation = tk_read_u64(r);
	}
	tk_reader_skip(r, record->type == PERF_RECORD_MMAP2 ? sizeof(uint64_t) : 0);
	region.path = tk_read_string(r);
	struct tk_event *event = r->bad ? NULL : tk_event_new_map(pid, tid, time_ns, &region);
	if (event)
		tk_perf_format_build_id(event->map.build_id, build_id);
	return event;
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
	struct side_events *side = context;
	struct tk_reader *r = &record->body;
	struct tk_reader trailer = tk_reader_at(r, r->len - sizeof(uint64_t));
	uint64_t time_ns = tk_read_u64(&trailer);
	struct tk_event *event;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		event = tk_side_event_of_map(record, time_ns);
		if (event && !event->map.region.inode)
			event->map.region.file_off = 0;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event = tk_side_event_of_task(record, time_ns);
		break;
	case PERF_RECORD_LOST:
		tk_reader_skip(r, 8);
		side->base.losses.side_events += tk_read_u64(r);
		event = tk_event_new(TK_EVENT_GAP, 0, 0, time_ns, 0);
		break;
	default:
		return;
	}
	tk_events_add(side->events, event);
}

static struct side_events *from_base(struct tk_source *source)
{
	return (struct side_events *)source;
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct side_events *side = from_base(source);

	side->events = events;
	if (tk_perf_groups_cover_new_cpus(&side->group, 1, side->polling->threads, side->epoll_fd,
	                                  events))
		tk_events_add(events, tk_event_new(TK_EVENT_GAP, 0, 0, tk_now_ns(), 0));
	tk_perf_group_read(&side->group, take, source);
}

static void close_side_events(struct tk_source *source)
{
	tk_perf_group_close(&from_base(source)->group);
	tk_close(&from_base(source)->epoll_fd);
	free(source);
}

static struct tk_source *open_side_events(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct perf_event_attr attr = tk_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct side_events *side = calloc(1, sizeof(*side));

	if (!side) {
		tk_fail_memory(err);
		return NULL;
	}
	side->polling = setup->polling;
	attr.disabled = 0;
	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	side->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (tk_perf_group_open(&side->group, &attr, 256 * TK_KIB, 0, err) &&
	    tk_perf_group_watch(&side->group, side->epoll_fd, err))
		return &side->base;
	close_side_events(&side->base);
	return NULL;
}

static bool follow(struct tk_source *source, __attribute__((unused)) pid_t pid, pid_t tid,
                   struct tk_error *err)
{
	return tk_perf_group_follow(&from_base(source)->group, tid, err);
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	return (struct tk_wakeup){ from_base(source)->epoll_fd, UINT64_MAX };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	if (cause.is_readable)
		tk_epoll_reset(from_base(source)->epoll_fd);
}

static uint64_t cpu_time_ns(struct tk_source *source)
{
	return tk_perf_group_figure(&from_base(source)->group);
}

const struct tk_source_ops tk_source_side_events = {
	.open = open_side_events,
	.close = close_side_events,
	.follow = follow,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.collect = collect,
	.cpu_time_ns = cpu_time_ns,
};

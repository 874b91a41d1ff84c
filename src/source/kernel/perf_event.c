#include "source/kernel/perf_event.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "process/permissions.h"

#define SMALLEST_RING (128 * TK_KIB)
#define CPU_CHECK_INTERVAL_NS (250 * TK_MS)
#define FORMAT_LOST (1 << 4)

void tk_fds_close(tk_fds *fds)
{
	for (size_t i = 0; i < fds->len; i++)
		close(fds->at[i]);
	tk_vec_clear(fds);
}

void tk_perf_set_running(const tk_fds *fds, bool running)
{
	for (size_t i = 0; i < fds->len; i++)
		ioctl(fds->at[i], running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct perf_event_attr tk_perf_attr(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.disabled = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

uint64_t tk_perf_highest_rate_hz(void)
{
	return (uint64_t)tk_read_setting("/proc/sys/kernel/perf_event_max_sample_rate", 100000);
}

bool tk_perf_sampling_attr(struct perf_event_attr *attr, const struct tk_sampling *sampling,
                           struct tk_error *err)
{
	uint64_t limit_hz = tk_perf_highest_rate_hz();
	bool is_time = tk_counter_is_time(&sampling->counter);
	uint64_t frequency_hz = sampling->frequency_hz;

	if (sampling->period)
		frequency_hz = is_time ? TK_SECOND / sampling->period : 0;
	if (frequency_hz > limit_hz) {
		tk_error_set(err, 0, "the kernel allows at most %" PRIu64 " samples a second", limit_hz);
		tk_error_advise(err, "Lower -F, or: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
		                frequency_hz);
		return false;
	}
	*attr = tk_perf_attr(sampling->counter.type,
	                     is_time ? PERF_COUNT_SW_CPU_CLOCK : sampling->counter.config);
	attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel =
		sampling->skips_kernel;
	attr->exclude_user = sampling->skips_user;
	attr->freq = !is_time && !sampling->period;
	attr->sample_period = sampling->period ?: is_time ? TK_SECOND / frequency_hz : frequency_hz;
	return true;
}

int tk_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, struct tk_error *err)
{
	struct perf_event_attr each[TK_MOST_CORE_KINDS] = { *attr };
	bool is_hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;

	if (cpu >= 0)
		tk_events_by_core_kind(attr, cpu, each);
	int fd = (int)syscall(SYS_perf_event_open, each, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	int code = errno;

	if (fd < 0 && err)
		tk_explain_perf_refusal(err, code, is_hardware, tk_circumstances_of(tid));
	return fd;
}

uint64_t tk_perf_read_figure(int fd)
{
	uint64_t count_and_figure[2] = { 0 };

	return fd >= 0 && read(fd, count_and_figure, sizeof(count_and_figure)) > 0 ? count_and_figure[1]
	                                                                           : 0;
}

void tk_perf_ask_for_losses(struct perf_event_attr *attr)
{
	attr->read_format = FORMAT_LOST;
	tk_auto_close int fd = tk_perf_open(attr, 0, -1, NULL);
	attr->read_format = fd < 0 ? 0 : FORMAT_LOST;
}

static size_t mapped_size(const struct tk_perf_group *group)
{
	return group->ring_size + (size_t)getpagesize();
}

static void close_rings(struct tk_perf_group *group)
{
	for (size_t i = 0; i < group->rings.len; i++) {
		munmap(group->rings.at[i].page, mapped_size(group));
		close(group->rings.at[i].fd);
	}
	tk_vec_clear(&group->rings);
}

/* A ring belongs to an idle event on ourselves. One on a target would hang up when that exits. */
static bool open_rings(struct tk_perf_group *group, bool *too_large, struct tk_error *err)
{
	unsigned wake_divisor = group->wake_divisor;
	struct perf_event_attr owner = tk_perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	owner.exclude_kernel = owner.exclude_hv = owner.watermark = 1;
	owner.wakeup_watermark = wake_divisor ? (uint32_t)(group->ring_size / wake_divisor) : 1;
	for (int cpu = (int)group->rings.len; cpu < group->cpu_count; cpu++) {
		tk_auto_close int fd = tk_perf_open(&owner, 0, cpu, err);

		if (fd < 0)
			return false;
		if (!tk_vec_reserve(&group->rings, (size_t)group->cpu_count))
			return tk_fail_memory(err);
		void *page = mmap(NULL, mapped_size(group), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (page == MAP_FAILED) {
			*too_large = errno == EPERM || errno == ENOMEM;
			tk_explain_ring_refusal(err, errno);
			return false;
		}
		group->rings.at[group->rings.len++] = (struct tk_perf_ring){ tk_move_fd(&fd), page };
	}
	return true;
}

bool tk_perf_group_open(struct tk_perf_group *group, const struct perf_event_attr *attr,
                        size_t ring_size, unsigned wake_divisor, struct tk_error *err)
{
	group->attr = *attr;
	group->attr.inherit = 1;
	group->ring_owner = group;
	group->wake_divisor = wake_divisor;
	group->cpu_count = tk_cpu_count();
	for (group->ring_size = ring_size;; group->ring_size /= 2) {
		bool too_large = false;

		if (open_rings(group, &too_large, err))
			return true;
		close_rings(group);
		if (!too_large || group->ring_size <= SMALLEST_RING)
			return false;
	}
}

void tk_perf_group_close(struct tk_perf_group *group)
{
	tk_fds_close(&group->fds);
	close_rings(group);
	tk_buffer_clear(&group->wrapped);
}

uint64_t tk_perf_group_figure(const struct tk_perf_group *group)
{
	uint64_t total = group->closed_figure;

	for (size_t i = 0; i < group->fds.len; i++)
		total += tk_perf_read_figure(group->fds.at[i]);
	return total;
}

/* An event hangs up once its thread, and all that inherited it, have exited. */
static void close_the_dead(struct tk_perf_group *group)
{
	size_t kept = 0;

	for (size_t i = 0; i < group->fds.len; i++) {
		struct pollfd event = { group->fds.at[i], POLLIN, 0 };

		if (poll(&event, 1, 0) > 0 && event.revents & POLLHUP) {
			group->closed_figure += tk_perf_read_figure(event.fd);
			close(event.fd);
		} else {
			group->fds.at[kept++] = event.fd;
		}
	}
	group->swept_count = group->fds.len = kept;
}

static bool follow_from(struct tk_perf_group *group, size_t first_cpu, pid_t tid,
                        struct tk_error *err)
{
	const struct tk_perf_group *owner = group->ring_owner;

	if (group->fds.len > 2 * group->swept_count)
		close_the_dead(group);
	for (size_t cpu = first_cpu; cpu < owner->rings.len; cpu++) {
		tk_auto_close int fd = tk_perf_open(&group->attr, tid, (int)cpu, err);

		if (fd < 0)
			return false;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner->rings.at[cpu].fd) != 0)
			return tk_fail(err, errno, "cannot connect a perf event to its ring");
		if (!tk_vec_push(&group->fds, fd))
			return tk_fail_memory(err);
		tk_move_fd(&fd);
	}
	return true;
}

bool tk_perf_group_follow(struct tk_perf_group *group, pid_t tid, struct tk_error *err)
{
	return follow_from(group, 0, tid, err);
}

bool tk_perf_groups_cover_new_cpus(struct tk_perf_group *groups, size_t count,
                                   const struct tk_threads *threads, int epoll_fd,
                                   struct tk_events *warnings)
{
	size_t first_cpu = groups->rings.len;
	struct tk_error err;
	bool too_large;

	if (!threads || tk_now_ns() < groups->next_check_ns)
		return false;
	groups->next_check_ns = tk_now_ns() + CPU_CHECK_INTERVAL_NS;
	int cpu_count = tk_cpu_count();
	if (cpu_count <= groups->cpu_count)
		return false;
	groups->cpu_count = cpu_count;
	bool ok = open_rings(groups, &too_large, &err);
	for (size_t cpu = first_cpu; ok && cpu < groups->rings.len; cpu++)
		ok = tk_epoll_add(epoll_fd, groups->rings.at[cpu].fd, &err);
	for (size_t i = 0; ok && i < threads->list.len * count; i++) {
		const struct tk_followed *thread = threads->list.at[i / count];

		/* One may have exited, or have run a setuid program. */
		ok = thread->has_exited || follow_from(&groups[i % count], first_cpu, thread->tid, &err) ||
		     err.code == ESRCH || err.code == EACCES;
	}
	if (!ok) {
		tk_error_wrap(&err, "a CPU that was added is not followed");
		tk_events_add(warnings, tk_event_new_warning(err.message));
	}
	return true;
}

bool tk_perf_group_watch(const struct tk_perf_group *group, int epoll_fd, struct tk_error *err)
{
	for (size_t cpu = 0; cpu < group->rings.len; cpu++) {
		if (!tk_epoll_add(epoll_fd, group->rings.at[cpu].fd, err))
			return false;
	}
	return true;
}

/* Records are aligned to 8 bytes, so only a body can wrap around the end. */
static struct tk_reader body_at(struct tk_perf_group *group, const uint8_t *data, uint64_t position,
                                size_t len)
{
	size_t offset = position & (group->ring_size - 1);
	size_t before_end = group->ring_size - offset;

	if (len <= before_end)
		return tk_reader_of(data + offset, len);
	group->wrapped.len = 0;
	tk_buffer_add(&group->wrapped, data + offset, before_end);
	tk_buffer_add(&group->wrapped, data, len - before_end);
	return tk_buffer_reader(&group->wrapped);
}

void tk_perf_group_read(struct tk_perf_group *group,
                        void (*take)(void *context, struct tk_perf_record *record), void *context)
{
	for (uint32_t cpu = 0; cpu < group->rings.len; cpu++) {
		struct perf_event_mmap_page *page = group->rings.at[cpu].page;
		const uint8_t *data = (const uint8_t *)page + getpagesize();
		uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

		for (uint64_t tail = page->data_tail; tail < head;) {
			struct tk_reader header = body_at(group, data, tail, sizeof(struct perf_event_header));
			struct tk_perf_record record = { .type = tk_read_u32(&header), .cpu = cpu };

			record.misc = tk_read_u16(&header);
			size_t size = tk_read_u16(&header);
			size = TK_MAX(size, header.len);
			record.body = body_at(group, data, tail + header.len, size - header.len);
			take(context, &record);
			tail += size;
			__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
		}
	}
}

bool tk_epoll_add(int epoll_fd, int fd, struct tk_error *err)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ||
	       tk_fail(err, errno, "cannot wait for samples");
}

void tk_epoll_reset(int epoll_fd)
{
	struct epoll_event ready[64];

	epoll_wait(epoll_fd, ready, TK_COUNT(ready), 0);
}

#include "stat/meter.h"

static bool open_event(struct tk_meter *meter, struct perf_event_attr attr, pid_t tid,
                       struct tk_error *err)
{
	attr.exclude_kernel = attr.exclude_hv = meter->user_only;
	tk_auto_close int fd = tk_perf_open(&attr, tid, -1, err);
	if (fd < 0 && err->code == EACCES && !meter->user_only && !meter->kernel_only &&
	    !tk_counter_is_in_kernel(&meter->counter)) {
		meter->user_only = true;
		attr.exclude_kernel = attr.exclude_hv = 1;
		fd = tk_perf_open(&attr, tid, -1, err);
	}
	if (fd < 0)
		return false;
	if (!tk_vec_push(&meter->fds, fd))
		return tk_fail_memory(err);
	tk_move_fd(&fd);
	return true;
}

bool tk_meter_add(struct tk_meter *meter, pid_t tid, bool at_exec, struct tk_error *err)
{
	struct perf_event_attr attr = tk_perf_attr(meter->counter.type, meter->counter.config);
	struct perf_event_attr each[TK_MOST_CORE_KINDS];
	size_t len_before = meter->fds.len;

	attr.inherit = 1;
	attr.disabled = attr.enable_on_exec = at_exec;
	attr.exclude_user = meter->kernel_only;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	size_t kinds = tk_events_by_core_kind(&attr, -1, each);
	meter->fds_a_thread = meter->fds_a_thread ?: kinds;
	for (size_t i = 0; i < kinds; i++) {
		if (open_event(meter, each[i], tid, err))
			continue;
		while (meter->fds.len > len_before)
			close(meter->fds.at[--meter->fds.len]);
		return false;
	}
	return true;
}

void tk_meter_close(struct tk_meter *meter)
{
	tk_fds_close(&meter->fds);
}

/* Each kind of core counts for the time that the thread ran on it. */
static struct tk_meter_reading read_thread(const int *fds, size_t count)
{
	struct tk_meter_reading sum = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct tk_meter_reading part;

		if (read(fds[i], &part, sizeof(part)) != sizeof(part))
			continue;
		sum.count += part.count;
		sum.running_ns += part.running_ns;
		sum.enabled_ns = TK_MAX(sum.enabled_ns, part.enabled_ns);
	}
	if (sum.running_ns && sum.running_ns != sum.enabled_ns)
		sum.count =
			(uint64_t)((double)sum.count * ((double)sum.enabled_ns / (double)sum.running_ns));
	return sum;
}

struct tk_meter_reading tk_meter_read(const struct tk_meter *meter)
{
	struct tk_meter_reading sum = { 0 };

	for (size_t i = 0; i < meter->fds.len; i += meter->fds_a_thread) {
		struct tk_meter_reading thread = read_thread(&meter->fds.at[i], meter->fds_a_thread);

		sum.count += thread.count;
		sum.enabled_ns += thread.enabled_ns;
		sum.running_ns += thread.running_ns;
	}
	return sum;
}

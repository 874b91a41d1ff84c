#include "stat/meter.h"

bool tk_meter_add(struct tk_meter *meter, pid_t tid, bool at_exec, struct tk_error *err)
{
	struct perf_event_attr attr = tk_perf_attr(meter->counter.type, meter->counter.config);

	attr.inherit = 1;
	attr.disabled = attr.enable_on_exec = at_exec;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.exclude_kernel = attr.exclude_hv = meter->user_only;
	tk_auto_close int fd = tk_perf_open(&attr, tid, -1, err);
	if (fd < 0 && err->code == EACCES && !meter->user_only &&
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

uint64_t tk_meter_read(const struct tk_meter *meter)
{
	double sum = 0;

	for (size_t i = 0; i < meter->fds.len; i++) {
		struct {
			uint64_t count, enabled_ns, running_ns;
		} reading;

		if (read(meter->fds.at[i], &reading, sizeof(reading)) == sizeof(reading) &&
		    reading.running_ns)
			sum +=
				(double)reading.count * ((double)reading.enabled_ns / (double)reading.running_ns);
	}
	return (uint64_t)sum;
}

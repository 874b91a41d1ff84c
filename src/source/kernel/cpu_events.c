#include "source/kernel/cpu_events.h"

#include <sys/ioctl.h>

#include "base/clock.h"

#define CHECK_INTERVAL_NS (250 * TK_MS)
/* A check interrupts every CPU, so with many of them it is made more rarely. */
#define CHECK_INTERVAL_A_CPU_NS (10 * TK_MS)

static bool make_room(struct tk_cpu_events *events, size_t cpu_count)
{
	for (size_t rate = 0; rate < events->rates.count; rate++) {
		while (events->fds[rate].len < cpu_count) {
			if (!tk_vec_push(&events->fds[rate], -1))
				return false;
		}
	}
	return cpu_count <= events->running_ns.len || tk_vec_resize(&events->running_ns, cpu_count);
}

static void close_on(struct tk_cpu_events *events, size_t cpu)
{
	for (size_t rate = 0; rate < events->rates.count; rate++)
		tk_close(&events->fds[rate].at[cpu]);
	events->running_ns.at[cpu] = 0;
}

static bool open_on(struct tk_cpu_events *events, size_t cpu, struct tk_error *err)
{
	for (size_t rate = 0; rate < events->rates.count; rate++) {
		events->attr.sample_period = events->rates.periods[rate];
		events->fds[rate].at[cpu] = tk_perf_open(&events->attr, -1, (int)cpu, err);
		if (events->fds[rate].at[cpu] < 0) {
			close_on(events, cpu);
			return false;
		}
	}
	return true;
}

static bool attach_on(const struct tk_cpu_events *events, size_t cpu)
{
	for (size_t rate = 0; rate < events->rates.count; rate++) {
		int fd = events->fds[rate].at[cpu];

		if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fd) != 0)
			return false;
	}
	return true;
}

bool tk_cpu_events_open(struct tk_cpu_events *events, const struct tk_sampling *sampling,
                        struct tk_error *err)
{
	bool has_any = false;

	if (!tk_perf_sampling_attr(&events->attr, sampling, err))
		return false;
	events->attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	events->rates = tk_rates_for(sampling, &events->attr);
	for (size_t rate = 0; rate < events->rates.count; rate++)
		events->rates.events[rate] = &events->fds[rate];
	if (!make_room(events, (size_t)tk_cpu_count()))
		return tk_fail_memory(err);
	for (size_t cpu = 0; cpu < events->running_ns.len; cpu++) {
		if (open_on(events, cpu, err))
			has_any = true;
		else if (err->code != ENODEV) /* which says that the CPU is offline */
			return false;
	}
	return has_any;
}

bool tk_cpu_events_attach(struct tk_cpu_events *events, int program_fd, struct tk_error *err)
{
	events->program_fd = program_fd;
	for (size_t cpu = 0; cpu < events->running_ns.len; cpu++) {
		if (!attach_on(events, cpu))
			return tk_fail(err, errno, "cannot attach the BPF program");
	}
	return true;
}

void tk_cpu_events_close(struct tk_cpu_events *events)
{
	for (size_t rate = 0; rate < TK_MOST_RATES; rate++)
		tk_fds_close(&events->fds[rate]);
	tk_vec_clear(&events->running_ns);
}

/* One of the rates is always running, even on an idle CPU. */
static bool is_alive(struct tk_cpu_events *events, size_t cpu)
{
	uint64_t before_ns = events->running_ns.at[cpu];

	events->running_ns.at[cpu] = 0;
	for (size_t rate = 0; rate < events->rates.count; rate++)
		events->running_ns.at[cpu] += tk_perf_read_figure(events->fds[rate].at[cpu]);
	return events->running_ns.at[cpu] > before_ns;
}

void tk_cpu_events_revive(struct tk_cpu_events *events)
{
	const struct tk_rates *rates = &events->rates;

	if (!rates->is_running || tk_now_ns() < events->next_check_ns)
		return;
	make_room(events, (size_t)tk_cpu_count());
	for (size_t cpu = 0; cpu < events->running_ns.len; cpu++) {
		if (is_alive(events, cpu))
			continue;
		close_on(events, cpu);
		if (open_on(events, cpu, NULL) && attach_on(events, cpu))
			ioctl(events->fds[rates->current].at[cpu], PERF_EVENT_IOC_ENABLE, 0);
	}
	uint64_t interval_ns =
		TK_MAX(CHECK_INTERVAL_NS, CHECK_INTERVAL_A_CPU_NS * events->running_ns.len);
	events->next_check_ns = tk_now_ns() + interval_ns;
}

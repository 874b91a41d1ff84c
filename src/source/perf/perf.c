/* The `perf` sampler: an event on each thread, and the kernel's own copy of the stack. */
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/map.h"
#include "source/kernel/perf_sample.h"
#include "source/kernel/rates.h"
#include "source/registers.h"
#include "source/sampler.h"
#include "source/watches.h"

/* A record's size has 16 bits, and the kernel shortens the copy until the rest fits too. */
#define STACK_COPY_SIZE 65528
#define ALL_RINGS_SIZE (32 * TK_MIB)

struct perf_sampler {
	struct tk_source base;
	struct tk_rates rates;
	struct tk_perf_group samples[TK_MOST_RATES]; /* all write to the rings of the first */
	int epoll_fd;
	bool is_of_time;
	/* A thread that is born while we attach can inherit an event and be given one too. This holds,
	 * by thread, CPU and rate, the one that is listened to. */
	struct tk_map event_ids;
	struct tk_events *events;
	const struct tk_watches *watches;
	const struct tk_thread_poll *polling;
	uint64_t reported_losses; /* by the records in the rings */
};

static struct perf_sampler *from_base(struct tk_source *source)
{
	return (struct perf_sampler *)source;
}

static void close_perf(struct tk_source *source)
{
	struct perf_sampler *perf = from_base(source);

	for (size_t i = 0; i < TK_MOST_RATES; i++)
		tk_perf_group_close(&perf->samples[i]);
	tk_close(&perf->epoll_fd);
	tk_map_clear(&perf->event_ids);
	free(perf);
}

/* Tries the event on ourselves, with the kernel's part and then without. */
static bool choose_attr(struct perf_event_attr *attr, const struct tk_sampling *sampling,
                        struct tk_error *err)
{
	if (!tk_perf_sampling_attr(attr, sampling, err))
		return false;
	/* With a fixed period, asking for it makes software events fire on every occurrence. That is
	 * right for a period of 1, where a tracepoint may count for many. */
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
	                    PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
	                    (sampling->period > 1 ? 0 : PERF_SAMPLE_PERIOD);
	attr->sample_regs_user = tk_perf_regs_mask();
	attr->sample_stack_user = STACK_COPY_SIZE;

	tk_auto_close int fd = tk_perf_open(attr, 0, -1, NULL);
	if (fd < 0) {
		attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
		fd = tk_perf_open(attr, 0, -1, err);
	}
	if (fd >= 0 && attr->exclude_kernel && attr->exclude_user) {
		tk_error_set(err, 0, "only root may sample the kernel");
		tk_error_advise(err, "Run takibi with sudo.");
		return false;
	}
	if (fd >= 0 && attr->exclude_kernel && tk_counter_is_in_kernel(&sampling->counter)) {
		tk_error_set(err, 0, "%s happen in the kernel, which only root may sample",
		             sampling->counter.name);
		tk_error_advise(err, "Run takibi with sudo.");
		return false;
	}
	tk_perf_ask_for_losses(attr);
	return fd >= 0;
}

static size_t ring_size(void)
{
	size_t size = 8 * TK_MIB;

	while (size > 2 * TK_MIB && size * (size_t)tk_cpu_count() > ALL_RINGS_SIZE)
		size /= 2;
	return size;
}

static struct tk_source *open_perf(const struct tk_source_setup *setup, struct tk_error *err)
{
	const struct tk_sampling *sampling = &setup->sampling;
	struct perf_sampler *perf = calloc(1, sizeof(*perf));
	struct perf_event_attr attr;

	if (!perf) {
		tk_fail_memory(err);
		return NULL;
	}
	perf->base.metric = tk_metric_of_sampling(setup);
	perf->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	perf->watches = setup->watches;
	perf->polling = setup->polling;
	perf->is_of_time = tk_counter_is_time(&sampling->counter);
	bool has_watches = setup->mode != TK_MODE_CPU && perf->is_of_time;
	if (!choose_attr(&attr, sampling, err) ||
	    !tk_perf_group_open(&perf->samples[0], &attr, ring_size(), has_watches ? 0 : 4, err) ||
	    !tk_perf_group_watch(&perf->samples[0], perf->epoll_fd, err)) {
		close_perf(&perf->base);
		return NULL;
	}
	perf->base.user_only = attr.exclude_kernel;
	perf->rates = tk_rates_for(sampling, &attr);
	for (size_t i = 0; i < perf->rates.count; i++) {
		perf->samples[i].attr = perf->samples[0].attr;
		perf->samples[i].attr.sample_period = perf->rates.periods[i];
		perf->samples[i].ring_owner = &perf->samples[0];
		perf->rates.events[i] = &perf->samples[i].fds;
	}
	return &perf->base;
}

/* An event that is opened now is to be in step with those that there are. */
static void update_attrs(struct perf_sampler *perf)
{
	for (size_t i = 0; i < perf->rates.count; i++)
		perf->samples[i].attr.disabled = !perf->rates.is_running || i != perf->rates.current;
}

static bool follow(struct tk_source *source, pid_t pid, pid_t tid, struct tk_error *err)
{
	struct perf_sampler *perf = from_base(source);

	(void)pid;
	update_attrs(perf);
	for (size_t i = 0; i < perf->rates.count; i++) {
		if (!tk_perf_group_follow(&perf->samples[i], tid, err))
			return false;
	}
	return true;
}

static void set_running(struct tk_source *source, bool running)
{
	struct perf_sampler *perf = from_base(source);
	uint64_t lost = 0;

	tk_rates_set_running(&perf->rates, running);
	for (size_t i = 0; !running && i < perf->rates.count; i++)
		lost += tk_perf_group_figure(&perf->samples[i]);
	source->losses.samples = TK_MAX(source->losses.samples, lost);
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	return (struct tk_wakeup){ from_base(source)->epoll_fd,
		                       tk_rates_deadline_ns(&from_base(source)->rates) };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	if (cause.is_readable)
		tk_epoll_reset(from_base(source)->epoll_fd);
}

/* Each thread has an event for each CPU and rate, and `slot` numbers those. */
static bool is_duplicate(struct perf_sampler *perf, pid_t tid, uint32_t slot, uint64_t event_id)
{
	uint64_t key = tk_map_pair((uint32_t)tid, slot);
	uint64_t chosen = tk_map_get(&perf->event_ids, key);

	if (!chosen)
		tk_map_put(&perf->event_ids, key, event_id);
	return chosen && chosen != event_id;
}

static void read_sample(struct perf_sampler *perf, struct tk_perf_record *record)
{
	const struct perf_event_attr *attr = &perf->samples[0].attr;
	struct tk_reader *r = &record->body;
	pid_t pid = (pid_t)tk_read_u32(r);
	pid_t tid = (pid_t)tk_read_u32(r);
	uint64_t time_ns = tk_read_u64(r);
	uint64_t event_id = tk_read_u64(r);
	uint64_t weight = attr->sample_type & PERF_SAMPLE_PERIOD ? tk_read_u64(r) : attr->sample_period;
	uint32_t rate = weight == perf->rates.periods[1];

	if (is_duplicate(perf, tid, record->cpu * TK_MOST_RATES + rate, event_id))
		return;
	struct tk_perf_chain chain = tk_perf_read_chain(r);
	struct tk_event *event = tk_perf_read_snapshot(r, &chain, tk_arch_host(), tk_perf_regs_mask());
	if (event) {
		event->pid = pid;
		event->tid = tid;
		event->time_ns = time_ns;
		event->sample.weight = weight;
		event->sample.may_be_thinned = perf->is_of_time;
		event->sample.snapshot.is_kernels_copy = true;
		/* The kernel copies no lock with a sample. */
		event->sample.is_watched_late = true;
		if (perf->watches->changes)
			tk_watches_check(perf->watches, tid, event->sample.held_locks);
	}
	tk_events_add(perf->events, event);
}

static void take(void *context, struct tk_perf_record *record)
{
	struct perf_sampler *perf = context;

	if (record->type == PERF_RECORD_SAMPLE) {
		read_sample(perf, record);
	} else if (record->type == PERF_RECORD_THROTTLE) {
		perf->base.losses.throttled++;
	} else if (record->type == PERF_RECORD_LOST) {
		tk_reader_skip(&record->body, 8);
		perf->reported_losses += tk_read_u64(&record->body);
		perf->base.losses.samples = TK_MAX(perf->base.losses.samples, perf->reported_losses);
	}
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct perf_sampler *perf = from_base(source);

	tk_rates_alternate(&perf->rates);
	update_attrs(perf);
	tk_perf_groups_cover_new_cpus(perf->samples, perf->rates.count, perf->polling->threads,
	                              perf->epoll_fd, events);
	perf->events = events;
	tk_perf_group_read(&perf->samples[0], take, perf);
}

static bool observe(struct tk_source *source, struct tk_event *event)
{
	struct perf_sampler *perf = from_base(source);
	size_t slots = event->type == TK_EVENT_EXIT ? perf->samples[0].rings.len * TK_MOST_RATES : 0;

	for (uint32_t slot = 0; slot < slots; slot++)
		tk_map_remove(&perf->event_ids, tk_map_pair((uint32_t)event->tid, slot));
	return true;
}

static const struct tk_source_ops ops = {
	.open = open_perf,
	.close = close_perf,
	.follow = follow,
	.set_running = set_running,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.collect = collect,
	.observe = observe,
};

/* With side events last, a thread that is born in between has no fork event, and so is found and
 * followed later. */
const struct tk_sampler tk_sampler_perf = {
	.name = "perf",
	.default_frequency_hz = 999,
	.source = &ops,
	.side_events = TK_SIDE_EVENTS_LAST,
	.has_kernel_frames = true,
};

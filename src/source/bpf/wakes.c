#include "source/bpf/wakes.h"

#include <fnmatch.h>

#include "source/call_wait.h"
#include "source/registers.h"

/* What a function of the kernel's says about the stack that it is on. */
enum role {
	PLAIN = 1,
	HOOK, /* it is there only because we are, or the kernel leaves it out of a sleeper's stack */
	INTERRUPT_ENTRY,
	TIMER,
	DISK,
	NETWORK,
};

static const char *const interrupt_names[] = {
	[INTERRUPT_ENTRY] = "an interrupt",
	[TIMER] = "a timer",
	[DISK] = "a disk",
	[NETWORK] = "the network",
};

void tk_wakes_clear(struct tk_wakes *wakes)
{
	tk_kernel_names_clear(&wakes->names);
	tk_map_clear(&wakes->roles);
}

static enum role role_of(struct tk_wakes *wakes, uint64_t mem_addr)
{
	static const struct {
		const char *pattern;
		enum role role;
	} known[] = {
		{ "*bpf_*", HOOK },
		{ "*traceiter*", HOOK },
		{ "*kprobe*", HOOK },
		{ "*ftrace*", HOOK },
		{ "finish_task_switch*", HOOK },
		{ "__schedule", HOOK },
		{ "schedule*", HOOK },
		{ "io_schedule*", HOOK },
		{ "do_nanosleep", HOOK },
		{ "asm_*sysvec_*", INTERRUPT_ENTRY },
		{ "asm_common_interrupt", INTERRUPT_ENTRY },
		{ "*hrtimer_run_queues*", TIMER },
		{ "hrtimer_interrupt", TIMER },
		{ "run_timer_softirq", TIMER },
		{ "blk_*", DISK },
		{ "bio_endio", DISK },
		{ "net_rx_action", NETWORK },
	};
	enum role role = (enum role)tk_map_get(&wakes->roles, mem_addr);

	if (role)
		return role;
	const char *name = tk_kernel_name(&wakes->names, mem_addr - 1) ?: "bpf_";
	role = PLAIN;
	for (size_t i = 0; role == PLAIN && i < TK_COUNT(known); i++)
		role = fnmatch(known[i].pattern, name, 0) == 0 ? known[i].role : PLAIN;
	tk_map_put(&wakes->roles, mem_addr, role);
	return role;
}

static void drop_hooks(struct tk_wakes *wakes, struct tk_addresses *kernel)
{
	for (; kernel->len && role_of(wakes, *kernel->at) == HOOK; kernel->len--)
		kernel->at++;
}

/* In an interrupt the running thread is a bystander, so only the interrupt's frames are kept. A
 * softirq that a thread runs by itself, as for loopback, has no such entry. NULL for none. */
static const char *cut_to_interrupt(struct tk_wakes *wakes, struct tk_addresses *kernel)
{
	enum role cause = INTERRUPT_ENTRY;

	for (size_t i = 0; i < kernel->len; i++) {
		enum role role = role_of(wakes, kernel->at[i]);

		if (role == INTERRUPT_ENTRY) {
			kernel->len = i + 1;
			return interrupt_names[cause];
		}
		cause = TK_MAX(cause, role);
	}
	return NULL;
}

static void take_waker(struct tk_wakes *wakes, const struct tk_bpf_header *header,
                       struct tk_event *event)
{
	struct tk_sample_event *sample = &event->sample;
	struct tk_addresses kernel = sample->snapshot.kernel;
	const char *interrupt = cut_to_interrupt(wakes, &kernel);

	sample->woken_tid = (pid_t)header->woken_tid;
	if (!interrupt && header->pid)
		return;
	event->pid = (pid_t)header->woken_pid;
	event->tid = sample->woken_tid;
	sample->snapshot =
		(struct tk_snapshot){ .kernel = interrupt ? kernel : (struct tk_addresses){ 0 } };
	snprintf(sample->waker_name, sizeof(sample->waker_name), "%.15s",
	         interrupt
	             ?: *header->name ? header->name
	                              : "?");
}

/* The poll's last copy of this very sleep, or NULL. */
static const struct tk_sleep_copy *copy_of(const struct tk_followed *thread,
                                           const struct tk_bpf_wait *wait, uint64_t resumed_ns)
{
	for (size_t i = 0; thread && wait->woken_ns && i < TK_COUNT(thread->copies); i++) {
		const struct tk_sleep_copy *copy = &thread->copies[i];

		if (copy->id && copy->time_ns >= wait->out_ns && copy->time_ns <= resumed_ns)
			return copy;
	}
	return NULL;
}

static void add_span(const struct tk_wakes *wakes, const struct tk_event *resumed, uint64_t id,
                     struct tk_sample_event span, struct tk_events *events)
{
	struct tk_event *event =
		tk_event_new_span(resumed->pid, resumed->tid, span.state, tk_stack_of(id), span.since_ns,
	                      span.ticks, wakes->polling->period_ns);

	if (event) {
		event->time_ns = resumed->time_ns + 1;
		event->sample.duration_ns = span.duration_ns;
		event->sample.woken_ns = span.woken_ns;
	}
	tk_events_add(events, event);
}

static void add_blocked(const struct tk_wakes *wakes, const struct tk_event *resumed, uint64_t id,
                        const struct tk_bpf_wait *wait, uint64_t since_ns, struct tk_events *events)
{
	uint64_t period_ns = wakes->polling->period_ns;
	uint64_t duration_ns = wait->woken_ns - TK_MIN(wait->woken_ns, since_ns);
	uint64_t ticks = since_ns == wait->out_ns
	                     ? wait->blocked_ticks
	                     : (duration_ns + tk_random_from(since_ns) % period_ns) / period_ns;

	if (ticks && duration_ns)
		add_span(wakes, resumed, id,
		         (struct tk_sample_event){ .state = TK_STATE_BLOCKED,
		                                   .ticks = (uint32_t)ticks,
		                                   .since_ns = since_ns,
		                                   .duration_ns = duration_ns,
		                                   .woken_ns = wait->woken_ns },
		         events);
}

static void explain(const struct tk_bpf_header *header, struct tk_event *event)
{
	struct tk_snapshot *snapshot = &event->sample.snapshot;
	struct tk_sleep_point point = tk_sleep_point_of(&snapshot->regs, (long)header->call_number);

	if (!header->wait.woken_ns) {
		snapshot->kernel.len = 0;
		event->sample.state = TK_STATE_RUNNABLE;
		return;
	}
	event->sample.state = TK_STATE_BLOCKED;
	tk_explain_call(&(struct tk_waiting_call){ event->pid, event->tid,
	                                           header->wait.is_uninterruptible ? 'D' : 'S', &point,
	                                           &snapshot->stack },
	                &event->sample.wait);
	event->sample.wait.has_ended = true;
}

static void take_wait(struct tk_wakes *wakes, const struct tk_bpf_header *header,
                      struct tk_event *event, struct tk_events *events)
{
	const struct tk_bpf_wait *wait = &header->wait;
	const struct tk_thread_poll *polling = wakes->polling;
	struct tk_followed *thread = tk_threads_find(polling->threads, event->tid);
	const struct tk_sleep_copy *copy = copy_of(thread, wait, event->time_ns);
	uint64_t id = copy ? copy->id : ++polling->threads->last_snapshot_id;
	uint64_t counted_ns = TK_MAX(thread ? thread->counted_ns : 0, polling->schedule.start_ns);
	uint64_t since_ns = !wait->is_from_before ? wait->out_ns
	                    : copy                ? copy->since_ns
	                                          : wait->woken_ns;
	uint64_t runnable_ns = wait->woken_ns ?: wait->out_ns;

	if (wait->blocked_ticks)
		add_blocked(wakes, event, id, wait, TK_MAX(since_ns, counted_ns), events);
	if (wait->runnable_ticks)
		add_span(wakes, event, id,
		         (struct tk_sample_event){ .state = TK_STATE_RUNNABLE,
		                                   .ticks = wait->runnable_ticks,
		                                   .since_ns = runnable_ns,
		                                   .duration_ns = event->time_ns - runnable_ns },
		         events);
	if (thread)
		thread->resumed_ns = event->time_ns;
	if (copy) {
		free(event);
		return;
	}
	explain(header, event);
	event->sample.id = id;
	if (thread) {
		event->sample.forgets_id = thread->resumed_id;
		thread->resumed_id = id;
	}
	tk_events_add(events, event);
}

void tk_wakes_take(struct tk_wakes *wakes, const struct tk_bpf_header *header,
                   struct tk_event *event, struct tk_events *events)
{
	event->sample.ticks = 0;
	drop_hooks(wakes, &event->sample.snapshot.kernel);
	if (header->cause == TK_BPF_RESUMING) {
		take_wait(wakes, header, event, events);
		return;
	}
	take_waker(wakes, header, event);
	tk_events_add(events, event);
}

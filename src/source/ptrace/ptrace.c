/* The `ptrace` sampler, for where perf events are refused or cannot copy a runtime's frames. At
 * each tick it stops the threads that are on a CPU, and copies their stacks. */
#include <sys/ptrace.h>

#include "base/clock.h"
#include "process/permissions.h"
#include "runtime/vm_frames.h"
#include "source/proc_events.h"
#include "source/ptrace/children.h"
#include "source/ptrace/preemptors.h"
#include "source/ptrace/stops.h"
#include "source/sampler.h"
#include "source/watches.h"

#define WAIT_BEFORE_OPENING_NS (50 * TK_MS)
#define SKIPS_WORTH_A_WARNING 20
#define MOST_FAILED_HORIZONS 8
#define TICKS_A_RETRY 4
/* A thread counts as one that we cannot preempt if we succeed at fewer than one look in this many.
 */
#define LOOKS_A_SUCCESS 8
/* The threads of more CPUs could not be asked to stop before their preemptors let go. */
#define MOST_CPUS_A_TICK 4

/* What is kept for each thread. */
struct tracing {
	struct tk_balance running;
	bool is_candidate; /* the next tick may find it running */
	uint64_t
		unpreempted_ns; /* its CPU time, less an allowance for each time that we preempted it */
	int64_t miscounted_switches;
	bool is_left_alone; /* at the last try */
	uint64_t taken_ns;  /* since when it is among those that are sampled, or 0 */
	uint64_t skipped;
	struct tk_children children;
};

struct ptrace_sampler {
	struct tk_source base;
	struct tk_thread_poll *polling;
	struct tk_proc_events *proc_events;
	/* If this is set, the kernel sends the side events, and samples what is left alone. */
	const struct tk_map *only_pids;
	struct tk_vms *vms;
	const struct tk_watches *watches;
	struct tk_stops stops;
	struct tk_preemptors preemptors;
	/* As of the last tick: the threads that the next may find running, and their CPUs. */
	TK_VEC(struct tk_followed *) candidates;
	cpu_set_t cpus;
	uint64_t look_ns;       /* the mean time between two looks at one of those CPUs */
	bool skips_cpus;        /* there were too many, so those are a random choice */
	struct tk_events early; /* from before this tick's look at the mappings */
	struct tk_buffer text;
	struct tk_buffer scratch;
	uint64_t run_ns;    /* the CPU time that polls have seen the threads use */
	uint64_t unfair_ns; /* the part of it that was sampled in threads that we cannot preempt */
	pid_t first_pid;
	uint64_t first_tree_ns; /* its CPU time and that of the children it has waited for */
};

static struct ptrace_sampler *from_base(struct tk_source *source)
{
	return (struct ptrace_sampler *)source;
}

static struct tracing *tracing_of(const struct ptrace_sampler *tracer, struct tk_followed *thread)
{
	return tk_source_thread(&tracer->base, thread);
}

static bool follow(struct tk_source *source, pid_t pid, pid_t tid, struct tk_error *err)
{
	struct ptrace_sampler *tracer = from_base(source);

	if (pid == tracer->stops.guard.pid)
		return tk_fail(err, ESRCH, "it is part of takibi");
	if (!tk_may_trace(tid, true, err))
		return false;
	tracer->first_pid = tracer->first_pid ?: pid;
	return tk_proc_events_get(tracer->proc_events, pid) || tk_fail_memory(err);
}

static void warn_once(struct tk_proc_process *process, const struct tk_followed *thread,
                      struct tk_error *why, struct tk_events *events)
{
	if (process->has_warned)
		return;
	process->has_warned = true;
	tk_error_wrap(why, "left %s alone", thread->stat.name);
	tk_events_add(events, tk_event_new_warning(why->message));
}

/* Every sample has the weight of the mean time between looks. Weighing it by the time since the
 * last look would slight the work that comes right after one. */
static void take_sample(struct ptrace_sampler *tracer, struct tk_followed *thread,
                        const struct tk_stop_request *request, const struct tk_tracee *tracee,
                        struct tk_events *events)
{
	const struct tk_thread_poll *polling = tracer->polling;
	struct tk_stack_hints hints = { request->first_stack_top_mem_addr, tracee->thread_pointer };
	uint32_t ticks =
		tk_thread_poll_weigh(polling, &tracing_of(tracer, thread)->running, request->due_ns);

	if (!ticks)
		return;
	if (!tracer->only_pids)
		tk_proc_events_confirm(tracer->proc_events, request->pid, request->tid, events);
	hints.vm = tk_vms_find_for_stacks(tracer->vms, request->pid);
	const struct tk_process_vm *process_vm = tk_vms_find(tracer->vms, request->pid);
	if (process_vm)
		hints.managed = tk_vms_copy_stopped(tracer->vms, process_vm, tracee->thread_pointer);
	struct tk_event *event =
		tk_copy_stack(&tracer->scratch, request->pid, request->tid, &tracee->regs, &hints, NULL);
	if (event) {
		event->sample.snapshot.is_32_bit = tracee->is_32_bit;
		event->sample.ticks = ticks;
		event->sample.weight = ticks * polling->period_ns;
		tk_watches_check(tracer->watches, request->tid, event->sample.held_locks);
	}
	tk_events_add(events, event);
}

static void look_at_stopped(void *context, const struct tk_stop_request *request,
                            const struct tk_tracee *tracee, struct tk_events *events)
{
	struct ptrace_sampler *tracer = context;
	struct tk_followed *thread = tk_thread_poll_find(tracer->polling, request->tid);

	if (!thread)
		return;
	take_sample(tracer, thread, request, tracee, events);
	thread->held_ns += tk_now_ns() - request->stopped_ns;
}

/* The files of new mappings are opened next. That can hang, and no thread must wait for it. */
static void collect(struct tk_source *source, struct tk_events *events)
{
	struct ptrace_sampler *tracer = from_base(source);

	tk_stops_serve(&tracer->stops, events);
	for (size_t i = 0; tracer->stops.requests.len && i < events->list.len; i++) {
		if (events->list.at[i].event->type == TK_EVENT_MAP) {
			tk_stops_serve_all(&tracer->stops, WAIT_BEFORE_OPENING_NS, events);
			return;
		}
	}
}

static bool may_stop(struct tk_proc_process *process, const struct tk_followed *thread,
                     const struct tk_stat *stat, struct tracing *tracing, struct tk_events *events)
{
	struct tk_error why;

	if (process->checks_for_leaks) {
		tk_error_set(&why, 0, "its LeakSanitizer would fail under a tracer");
		tk_error_advise(&why, "Use another sampler, or build it without the sanitizer.");
		warn_once(process, thread, &why, events);
		return false;
	}
	if (tk_children_might_exit(&tracing->children, thread, stat)) {
		tk_error_set(&why, 0,
		             "while its child runs, stopping it could interrupt its other threads");
		if (++tracing->skipped == SKIPS_WORTH_A_WARNING)
			warn_once(process, thread, &why, events);
		return false;
	}
	return true;
}

/* `stat` is the newest that there is of the thread. */
static bool request_stop(struct ptrace_sampler *tracer, struct tk_followed *thread,
                         const struct tk_stat *stat, uint64_t due_ns, struct tk_events *events)
{
	struct tk_proc_process *process = tk_proc_events_get(tracer->proc_events, thread->pid);
	struct tk_stop_request request = { thread->pid, thread->tid, thread->stat.stack_top_mem_addr,
		                               due_ns };
	struct tk_error why;

	if (process && tracer->only_pids)
		process->has_warned = true;
	if (!process || !may_stop(process, thread, stat, tracing_of(tracer, thread), events)) {
		tracing_of(tracer, thread)->is_left_alone = true;
		return false;
	}
	tracing_of(tracer, thread)->is_left_alone = false;
	if (tk_stops_request(&tracer->stops, request))
		return thread->is_being_stopped = true;
	tracing_of(tracer, thread)->is_left_alone = errno == EPERM;
	if (errno == EPERM && !process->has_warned && !tk_may_trace(thread->tid, true, &why) &&
	    why.code != ESRCH)
		warn_once(process, thread, &why, events);
	return false;
}

/* Later samples make up for missed ones, but only so far. What is beyond that, or passed while
 * takibi was stopped, is lost. A thread that is left alone has a warning of its own. */
static void count_run_time(struct ptrace_sampler *tracer, struct tk_followed *thread)
{
	const struct tk_thread_poll *polling = tracer->polling;
	struct tk_balance *balance = &tracing_of(tracer, thread)->running;

	tracer->run_ns += thread->gained.run_ns;
	if (polling->is_after_gap)
		tracer->base.losses.samples += thread->gained.run_ns / polling->period_ns;
	else
		balance->ns += (int64_t)thread->gained.run_ns;
	if (tracer->only_pids && tracing_of(tracer, thread)->is_left_alone)
		balance->ns = 0;
	uint64_t limit_ns =
		TK_MOST_HORIZONS_BEHIND * tk_thread_poll_horizon_for(polling, tracer->look_ns);
	uint64_t excess = tk_thread_poll_take_excess(polling, balance, limit_ns);
	tracer->base.losses.samples += tracing_of(tracer, thread)->is_left_alone ? 0 : excess;
	tracing_of(tracer, thread)->unpreempted_ns +=
		TK_MIN(thread->gained.run_ns, polling->horizon_ns);
}

/* A thread of a higher priority cannot be preempted. That shows when we have long failed to, and
 * then we try only now and then. */
static bool can_be_preempted(const struct ptrace_sampler *tracer, struct tk_followed *thread)
{
	const struct tk_thread_poll *polling = tracer->polling;

	return CPU_ISSET(thread->stat.cpu, &tracer->preemptors.allowed) &&
	       (tracing_of(tracer, thread)->unpreempted_ns <
	            MOST_FAILED_HORIZONS * tk_thread_poll_horizon_for(polling, tracer->look_ns) ||
	        tk_random_from(polling->tick) % TICKS_A_RETRY == 0);
}

/* Returns whether it asked a thread on our own CPU to stop, which that can do only once we sleep.
 */
static bool stop_if_preempted(struct ptrace_sampler *tracer, struct tk_followed *thread)
{
	struct tk_preemptors *preemptors = &tracer->preemptors;
	uint64_t switched_out_ns = tk_switched_out_ns(tracer->polling, thread);
	struct tk_stat now;
	bool is_alive = tk_read_stat(tk_thread_poll_open(thread, &thread->stat_fd, "stat"), &now);

	tk_thread_poll_close_if_high(tracer->polling, &thread->stat_fd);
	if (!is_alive || now.state != 'R' || now.program != thread->stat.program ||
	    !tk_is_preemption(switched_out_ns, tk_preemptors_woken_ns(preemptors, now.cpu)))
		return false;
	bool is_asked = request_stop(tracer, thread, &now, tracer->look_ns, &tracer->early);
	uint64_t *failed_ns = &tracing_of(tracer, thread)->unpreempted_ns;
	uint64_t most_ns =
		MOST_FAILED_HORIZONS * tk_thread_poll_horizon_for(tracer->polling, tracer->look_ns);

	*failed_ns = TK_MIN(*failed_ns, most_ns);
	*failed_ns -= TK_MIN(*failed_ns, LOOKS_A_SUCCESS * tracer->look_ns);
	tk_preemptors_release(preemptors, now.cpu);
	return is_asked && now.cpu == preemptors->cpu;
}

/* All CPUs are sampled at one moment, and before our other work, which moves threads about. It must
 * be quick, our own CPU first: once our time slice is over, the thread that we preempted runs on.
 */
static void stop_the_preempted(struct ptrace_sampler *tracer)
{
	size_t slow_stops = tracer->stops.requests.len;

	for (int is_elsewhere = 0; is_elsewhere < 2; is_elsewhere++) {
		for (size_t i = 0; i < tracer->candidates.len; i++) {
			struct tk_followed *thread = tracer->candidates.at[i];

			if ((thread->stat.cpu != tracer->preemptors.cpu) == is_elsewhere &&
			    (!tracer->skips_cpus || CPU_ISSET(thread->stat.cpu, &tracer->cpus)) &&
			    tk_thread_poll_has_run(thread))
				slow_stops += stop_if_preempted(tracer, thread);
		}
	}
	tk_preemptors_release_all(&tracer->preemptors);
	tk_stops_serve_at_once(&tracer->stops, slow_stops, &tracer->early);
}

/* A sample is dropped if its process's code has been found changed since: that may have been before
 * it, or after. */
static void pass_on_early_events(struct ptrace_sampler *tracer, struct tk_events *events)
{
	for (size_t i = 0; i < tracer->early.list.len; i++) {
		struct tk_event *event = tracer->early.list.at[i].event;
		const struct tk_proc_process *process =
			tk_map_get_pointer(&tracer->proc_events->processes, (uint64_t)event->pid);

		if (event->type == TK_EVENT_SAMPLE && process && process->changed_ns > event->time_ns) {
			struct tk_followed *thread = tk_thread_poll_find(tracer->polling, event->tid);

			if (thread)
				tracing_of(tracer, thread)->running.ns += (int64_t)event->sample.weight;
			free(event);
		} else {
			tk_events_add(events, event);
		}
	}
	tracer->early.list.len = 0;
}

/* On a busy machine we can fall far behind. A cut stack from the kernel is then better than none.
 */
static bool makes_up_for_misses(const struct ptrace_sampler *tracer, struct tracing *tracing,
                                uint64_t weight_ns)
{
	uint64_t horizon_ns = tk_thread_poll_horizon_for(tracer->polling, tracer->look_ns);

	if (tracing->running.ns < (int64_t)((TK_MOST_HORIZONS_BEHIND - 1) * horizon_ns))
		return false;
	tracing->running.ns -= (int64_t)weight_ns;
	return true;
}

/* The time of a sample that is left out here is made up for, as that of a missed one is. */
static bool observe(struct tk_source *source, struct tk_event *event)
{
	struct ptrace_sampler *tracer = from_base(source);
	bool is_tick = tk_sample_has_snapshot(event) && event->sample.metric == source->metric_id &&
	               event->sample.state == TK_STATE_RUNNING;
	struct tk_followed *thread = is_tick ? tk_thread_poll_find(tracer->polling, event->tid) : NULL;

	if (!thread)
		return true;
	struct tracing *tracing = tracing_of(tracer, thread);
	bool is_too_early = tk_vms_missed_stacks(tracer->vms, event->pid, event->time_ns);
	if (event->sample.snapshot.is_kernels_copy) {
		uint64_t since_ns = tk_map_get(tracer->only_pids, (uint64_t)event->pid);

		if (!since_ns || tracing->is_left_alone)
			return true;
		if (tracing->taken_ns && event->time_ns >= tracing->taken_ns)
			return makes_up_for_misses(tracer, tracing, event->sample.weight);
		/* A thread that is born later may be gone before it is polled. */
		is_too_early = event->time_ns < since_ns + tracer->polling->period_ns;
	}
	tracing->running.ns += is_too_early ? (int64_t)event->sample.weight : 0;
	return !is_too_early;
}

/* For a thread that no preemptor was waiting for. */
static void stop_if_running(struct ptrace_sampler *tracer, struct tk_followed *thread,
                            bool is_unfair, struct tk_events *events)
{
	const struct tk_preemptors *preemptors = &tracer->preemptors;
	size_t slow_stops = tracer->stops.requests.len;
	bool is_here = thread->stat.cpu == sched_getcpu();
	bool is_running =
		!is_here
			? tk_is_on_cpu(thread, &tracing_of(tracer, thread)->miscounted_switches, &tracer->text)
		: is_unfair
			? thread->gained.run_ns
			: tk_is_preemption(tk_switched_out_ns(tracer->polling, thread), preemptors->woken_ns);

	if (!is_running ||
	    !request_stop(tracer, thread, &thread->stat, tracer->polling->usual_step_ns, events))
		return;
	tracer->unfair_ns += is_unfair ? tracer->polling->usual_step_ns : 0;
	tk_stops_serve_at_once(&tracer->stops, slow_stops + is_here, events);
}

/* Lists a thread that has run lately as a candidate for the next tick. If it was none at this tick,
 * it gets its chance now. */
static void prepare_for_next_tick(struct ptrace_sampler *tracer, struct tk_followed *thread,
                                  struct tk_events *events)
{
	bool is_runnable = thread->stat.state == 'R';
	bool was_candidate = tracing_of(tracer, thread)->is_candidate;
	bool can_preempt = can_be_preempted(tracer, thread);

	tracing_of(tracer, thread)->is_candidate =
		can_preempt && tk_vec_push(&tracer->candidates, thread);
	if (tracing_of(tracer, thread)->is_candidate)
		CPU_SET(thread->stat.cpu, &tracer->cpus);
	if (!tracer->only_pids && (is_runnable || thread->gained.slices || !was_candidate))
		tk_proc_events_refresh(tracer->proc_events, thread, events);
	if (is_runnable && !was_candidate)
		stop_if_running(tracer, thread, !can_preempt, events);
}

static void choose_cpus(struct ptrace_sampler *tracer)
{
	uint64_t count = (uint64_t)CPU_COUNT(&tracer->cpus);
	uint64_t wanted = TK_MIN(count, (uint64_t)MOST_CPUS_A_TICK);

	tracer->skips_cpus = wanted < count;
	tracer->look_ns = tracer->polling->usual_step_ns * (count ?: 1) / (wanted ?: 1);
	for (uint64_t cpu = 0, left = count; wanted < left; cpu++) {
		if (!CPU_ISSET(cpu, &tracer->cpus))
			continue;
		if (tk_random_from(tracer->polling->polled_ns + cpu) % left-- < wanted)
			wanted--;
		else
			CPU_CLR(cpu, &tracer->cpus);
	}
}

/* Whether the thread is to be sampled. Until now, the kernel has sampled one that is new to us. */
static bool take(const struct ptrace_sampler *tracer, struct tk_followed *thread)
{
	struct tracing *tracing = tracing_of(tracer, thread);

	if (tracer->only_pids && !tk_map_get(tracer->only_pids, (uint64_t)thread->pid)) {
		*tracing = (struct tracing){ 0 };
		return false;
	}
	if (tracer->only_pids && !tracing->taken_ns) {
		tracing->taken_ns = tracer->polling->polled_ns;
		tracing->running.ns -= (int64_t)thread->gained.run_ns;
	}
	return true;
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct ptrace_sampler *tracer = from_base(source);
	const struct tk_thread_poll *polling = tracer->polling;

	tracer->candidates.len = 0;
	CPU_ZERO(&tracer->cpus);
	for (size_t i = 0; i < polling->checked.len; i++) {
		struct tk_followed *thread = polling->checked.at[i];

		thread->is_being_stopped =
			thread->is_being_stopped && tk_stops_has(&tracer->stops, thread->tid);
		if (thread->is_gone && !tk_thread_poll_find(polling, thread->pid))
			tk_proc_events_forget(tracer->proc_events, thread->pid);
		if (!take(tracer, thread))
			continue;
		count_run_time(tracer, thread);
		tk_children_watch(&tracing_of(tracer, thread)->children, thread);
		if (!thread->is_gone && !tk_thread_poll_is_dormant(polling, thread))
			prepare_for_next_tick(tracer, thread, events);
		else
			tracing_of(tracer, thread)->is_candidate = false;
	}
	choose_cpus(tracer);
	pass_on_early_events(tracer, events);
	source->is_unsteady = tracer->unfair_ns > tracer->run_ns / 4 + polling->horizon_ns;
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	struct ptrace_sampler *tracer = from_base(source);

	tk_preemptors_before_sleep(&tracer->preemptors, tracer->polling, &tracer->cpus);
	return (struct tk_wakeup){ tk_stops_fd(&tracer->stops), UINT64_MAX };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	struct ptrace_sampler *tracer = from_base(source);

	tk_preemptors_after_sleep(&tracer->preemptors, cause.has_timed_out);
	if (cause.is_readable)
		tk_stops_reset_fd(&tracer->stops);
	if (cause.is_poll_due)
		stop_the_preempted(tracer);
}

/* Processes that come and go between two ticks are known only to their parents. */
static uint64_t cpu_time_ns(struct tk_source *source)
{
	struct ptrace_sampler *tracer = from_base(source);
	struct tk_stat stat;

	if (!tk_read_process_stat(tracer->first_pid, &stat))
		return tracer->run_ns;
	uint64_t tree_ns =
		stat.user_ns + stat.system_ns + stat.children_user_ns + stat.children_system_ns;
	if (!tracer->polling->tick)
		tracer->first_tree_ns = tree_ns;
	return TK_MAX(tracer->run_ns, tree_ns - tracer->first_tree_ns);
}

static void close_ptrace(struct tk_source *source)
{
	struct ptrace_sampler *tracer = from_base(source);

	tk_stops_close(&tracer->stops);
	tk_preemptors_clear(&tracer->preemptors);
	tk_events_clear(&tracer->early);
	tk_buffer_clear(&tracer->text);
	tk_vec_clear(&tracer->candidates);
	tk_buffer_clear(&tracer->scratch);
	free(tracer);
}

static struct tk_source *open_ptrace(const struct tk_source_setup *setup, struct tk_error *err)
{
	const struct tk_sampling *sampling = &setup->sampling;
	if (!tk_counter_is_time(&sampling->counter)) {
		tk_error_set(err, 0, "it samples only time, not %s", sampling->counter.name);
		return NULL;
	}
	if (sampling->skips_user) {
		tk_error_set(err, 0, "it cannot see the kernel");
		return NULL;
	}
	/* No process has this id, so any other answer comes from a filter. */
	if (ptrace(PTRACE_SEIZE, INT32_MAX, NULL, NULL) != 0 && errno != ESRCH) {
		tk_explain_filter(err, "ptrace", "SYS_PTRACE");
		return NULL;
	}
	struct ptrace_sampler *tracer = calloc(1, sizeof(*tracer));
	if (!tracer) {
		tk_fail_memory(err);
		return NULL;
	}
	tracer->base = (struct tk_source){ tk_metric_of_sampling(setup), tk_sampling_period(sampling),
		                               .holds_target_up = true };
	tracer->polling = setup->polling;
	tracer->proc_events = setup->proc_events;
	tracer->only_pids = setup->only_pids;
	tracer->vms = setup->vms;
	tracer->watches = setup->watches;
	tracer->stops = (struct tk_stops){ look_at_stopped, tracer };
	tk_preemptors_init(&tracer->preemptors);
	if (tk_stops_open(&tracer->stops, err))
		return &tracer->base;
	close_ptrace(&tracer->base);
	return NULL;
}

static const struct tk_source_ops ops = {
	.thread_size = sizeof(struct tracing),
	.open = open_ptrace,
	.close = close_ptrace,
	.follow = follow,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.after_poll = after_poll,
	.collect = collect,
	.observe = observe,
	.cpu_time_ns = cpu_time_ns,
};

const struct tk_sampler tk_sampler_ptrace = {
	.name = "ptrace",
	.default_frequency_hz = 199,
	.source = &ops,
	.follows_recipes = true,
};

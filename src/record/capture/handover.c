#include "record/capture/handover.h"

#include "base/clock.h"
#include "process/permissions.h"

/* Cut stacks show only once they are unwound. So events wait for no more than this part of the time
 * that has been recorded. */
#define PARTS_OF_AGE 64
#define SHORTEST_WAIT_NS TK_MS
/* However high a rate was asked for. */
#define SHORTEST_LOOK_NS TK_MS

struct handover {
	struct tk_source base;
	struct tk_capture *capture;
	struct tk_source_setup setup; /* for ptrace */
	uint32_t ticks_a_look;        /* of perf's, in one of ptrace's */
	struct tk_source *ptrace;     /* NULL until a process needs it */
	bool is_impossible;
	struct tk_map pids; /* that it has taken, and when */
	struct tk_proc_events proc_events;
	char first_name[TK_THREAD_NAME_SIZE];
	bool has_told;
};

static struct handover *from_base(struct tk_source *source)
{
	return (struct handover *)source;
}

/* In wall mode the threads are polled already, and at this rate. */
static void begin_polling(struct handover *handover)
{
	struct tk_capture *capture = handover->capture;
	struct tk_thread_poll *polling = &capture->dispatch.polling;

	handover->base.poll_period_ns = handover->ptrace->poll_period_ns;
	handover->base.holds_target_up = true;
	if (polling->period_ns)
		return;
	polling->period_ns = handover->base.poll_period_ns;
	polling->schedule = (struct tk_schedule){ capture->start_ns, polling->period_ns, true };
	if (capture->is_sampling)
		polling->next_tick_ns = tk_now_ns();
	tk_ask_to_be_on_time();
}

static bool open_ptrace(struct handover *handover)
{
	const struct tk_source_ops *ops = tk_sampler_ptrace.source;

	if (handover->ptrace || handover->is_impossible)
		return handover->ptrace;
	handover->is_impossible =
		!(handover->ptrace = ops->open(&handover->setup, &(struct tk_error){ 0 }));
	if (handover->is_impossible)
		return false;
	handover->ptrace->ops = ops;
	handover->ptrace->metric_id = handover->base.metric_id;
	handover->ptrace->thread_offset = handover->base.thread_offset;
	begin_polling(handover);
	return true;
}

static void hand_over(struct handover *handover, pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };

	if (handover->is_impossible || tk_map_get(&handover->pids, (uint64_t)pid) ||
	    !tk_may_trace(tk_proc_live_thread(pid), true, NULL) || !tk_proc_read_maps(pid, &maps) ||
	    tk_has_leak_checker(tk_buffer_string(&maps)) || !open_ptrace(handover))
		return;
	tk_map_put(&handover->pids, (uint64_t)pid, tk_now_ns());
	if (!*handover->first_name)
		tk_proc_thread_name(pid, handover->first_name);
}

static void tell(struct handover *handover)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	struct tk_profile *profile = tk_live_profile_lock(handover->capture->live);
	const char *reason = tk_profile_fact_text(profile, TK_FACT_SAMPLER_REASON);

	tk_buffer_printf(&text, "%s%sptrace for processes whose stacks perf cuts, such as %s", reason,
	                 *reason ? "; " : "", handover->first_name);
	tk_profile_set_text(profile, TK_FACT_SAMPLER_REASON, tk_buffer_string(&text));
	tk_live_profile_unlock(handover->capture->live);
	handover->has_told = true;
}

/* All samples of a metric count in the same ticks. */
static void call_ptrace(struct handover *handover,
                        void (*add)(struct tk_source *source, struct tk_events *events),
                        struct tk_events *events)
{
	size_t first = events->list.len;

	add(handover->ptrace, events);
	for (size_t i = first; i < events->list.len; i++) {
		if (events->list.at[i].event->type == TK_EVENT_SAMPLE)
			events->list.at[i].event->sample.ticks *= handover->ticks_a_look;
	}
	handover->base.losses.samples = handover->ptrace->losses.samples * handover->ticks_a_look;
	handover->base.is_unsteady = handover->ptrace->is_unsteady;
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct handover *handover = from_base(source);
	struct tk_capture *capture = handover->capture;
	tk_auto(tk_vec_clear) tk_pids pids = tk_queue_take_cut(capture->dispatch.queue);

	for (size_t i = 0; i < pids.len; i++)
		hand_over(handover, pids.at[i]);
	if (!handover->ptrace)
		return;
	capture->dispatch.is_thrifty = false;
	if (capture->is_sampling && !handover->has_told)
		tell(handover);
	call_ptrace(handover, handover->ptrace->ops->collect, events);
}

static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct handover *handover = from_base(source);

	if (handover->ptrace)
		call_ptrace(handover, handover->ptrace->ops->after_poll, events);
}

/* A runtime that is there from the start may yet have the whole recording go to ptrace. */
static bool needs_ptrace(const struct handover *handover, struct tk_module *module)
{
	if (module)
		tk_runtime_recognise(module);
	if (!module || !module->runtime || module->origin == TK_ORIGIN_EXTENSION)
		return false;
	return module->runtime->always_switches_stacks ||
	       (module->runtime->has_recipes && !handover->setup.vms->is_on_trial);
}

static bool observe(struct tk_source *source, struct tk_event *event)
{
	struct handover *handover = from_base(source);
	bool is_new = event->type == TK_EVENT_FORK && event->pid != event->parent.pid;

	if (is_new || event->type == TK_EVENT_EXEC ||
	    (event->type == TK_EVENT_EXIT && tk_map_get(&handover->pids, (uint64_t)event->pid) &&
	     tk_proc_has_exited(event->pid)))
		tk_map_remove(&handover->pids, (uint64_t)event->pid);
	if (is_new && tk_map_get(&handover->pids, (uint64_t)event->parent.pid))
		tk_map_put(&handover->pids, (uint64_t)event->pid, event->time_ns);
	if (event->type == TK_EVENT_MAP && needs_ptrace(handover, event->map.module))
		hand_over(handover, event->pid);
	return !handover->ptrace || handover->ptrace->ops->observe(handover->ptrace, event);
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	struct handover *handover = from_base(source);
	uint64_t now_ns = tk_now_ns();
	uint64_t start_ns = handover->capture->start_ns;

	if (handover->ptrace)
		return handover->ptrace->ops->before_sleep(handover->ptrace);
	if (now_ns < start_ns)
		return (struct tk_wakeup){ -1, UINT64_MAX };
	return (struct tk_wakeup){ -1, now_ns + TK_MAX((now_ns - start_ns) / PARTS_OF_AGE,
		                                           SHORTEST_WAIT_NS) };
}

static void after_sleep(struct tk_source *source, struct tk_waking_cause cause)
{
	struct handover *handover = from_base(source);

	if (handover->ptrace)
		handover->ptrace->ops->after_sleep(handover->ptrace, cause);
}

static struct tk_source *open_handover(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct handover *handover = calloc(1, sizeof(*handover));

	if (!handover) {
		tk_fail_memory(err);
		return NULL;
	}
	handover->setup = *setup;
	handover->setup.proc_events = &handover->proc_events;
	handover->setup.only_pids = setup->vms->seen_anyway = &handover->pids;
	return &handover->base;
}

static void close_handover(struct tk_source *source)
{
	struct handover *handover = from_base(source);

	if (handover->ptrace)
		handover->ptrace->ops->close(handover->ptrace);
	handover->setup.vms->seen_anyway = NULL;
	tk_proc_events_clear(&handover->proc_events);
	tk_map_clear(&handover->pids);
	free(handover);
}

static const struct tk_source_ops ops = {
	.open = open_handover,
	.close = close_handover,
	.before_sleep = before_sleep,
	.after_sleep = after_sleep,
	.after_poll = after_poll,
	.collect = collect,
	.observe = observe,
};

/* A stop costs the target more than a tick does, so ptrace keeps its own default rate. */
static uint32_t ticks_a_look(const struct tk_record_options *options, uint64_t period_ns)
{
	uint64_t look_ns = options->frequency_hz || options->period
	                       ? SHORTEST_LOOK_NS
	                       : TK_SECOND / tk_sampler_ptrace.default_frequency_hz;

	return options->mode == TK_MODE_CPU ? (uint32_t)TK_MAX(look_ns / period_ns, 1) : 1;
}

bool tk_handover_open(struct tk_capture *capture, const struct tk_source *on_cpu,
                      const struct tk_source_setup *setup, struct tk_error *err)
{
	struct tk_sources *sources = &capture->dispatch.sources;
	const struct tk_sampling *sampling = &setup->sampling;

	/* ptrace has no kernel frames, and cannot tell the kernel's time from the program's. */
	if (capture->options->sampler || capture->dispatch.sampler != &tk_sampler_perf ||
	    !on_cpu->user_only || !tk_counter_is_time(&sampling->counter) || sampling->skips_kernel ||
	    setup->vms->seen_anyway)
		return true;
	struct handover *handover = from_base(tk_sources_open(sources, &ops, setup, err));
	if (!handover)
		return false;
	sources->thread_size += tk_sampler_ptrace.source->thread_size;
	handover->base.metric_id = on_cpu->metric_id;
	handover->capture = capture;
	handover->ticks_a_look = ticks_a_look(capture->options, tk_sampling_period(sampling));
	handover->setup.sampling.period = tk_sampling_period(sampling) * handover->ticks_a_look;
	return true;
}

/* Choosing a sampler, opening the sources, and attaching with them. */
#include <sys/prctl.h>

#include "base/clock.h"
#include "process/container_files.h"
#include "process/permissions.h"
#include "record/cache.h"
#include "record/capture/capture.h"
#include "record/capture/handover.h"
#include "source/alloc/alloc.h"
#include "source/kernel/perf_event.h"
#include "unwind/arch/arch.h"

#define WALL_FREQUENCY_HZ 99
#define SHORTEST_TICK_NS 100000

void tk_capture_close(struct tk_capture *capture)
{
	if (!capture->dispatch.sampler)
		return;
	if (capture->options->cache)
		tk_swap(capture->options->cache->capture_cache, capture->dispatch.vms.cache);
	tk_attach_clear(&capture->attach);
	tk_dispatch_close(&capture->dispatch);
}

void tk_capture_clear(struct tk_capture *capture)
{
	tk_container_names_clear(&capture->containers);
}

static bool may_read_sleepers(const struct tk_record_options *options, struct tk_error *err)
{
	const struct tk_scope *scope = options->scope;

	for (size_t i = 0; options->mode != TK_MODE_CPU && i < scope->pids.len; i++) {
		if (!tk_may_trace(scope->pids.at[i], false, err) && err->code != ESRCH) {
			tk_error_wrap(err, "cannot read the stacks of sleeping threads");
			return false;
		}
	}
	return true;
}

/* A sampler that would miss a runtime's frames is passed over, if ptrace can take its place. */
static bool suits_runtimes(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_dispatch *dispatch = &capture->dispatch;
	bool has_choice = true;
	const struct tk_runtime *runtime =
		options->command ? tk_runtime_expected_in(options->command) : NULL;

	/* Those that are there already get their recipes before the first sample. */
	tk_dispatch_pass_on(dispatch, tk_now_ns());
	if (!dispatch->vms.is_on_trial)
		return true;
	dispatch->vms.is_on_trial = false;
	for (size_t i = 0; i < options->scope->pids.len; i++)
		has_choice &= tk_may_trace(tk_proc_live_thread(options->scope->pids.at[i]), true, NULL);
	runtime = runtime ?: tk_vms_runtime_with_recipes(&dispatch->vms);
	if (has_choice && runtime)
		return tk_fail(err, 0, "it cannot see %s's frames", runtime->name);
	return true;
}

/* Those that were asked for, or else CPU time. */
static size_t event_count(const struct tk_record_options *options)
{
	return options->event_count ?: 1;
}

static struct tk_sampling sampling_of(const struct tk_record_options *options, size_t index,
                                      const struct tk_sampler *sampler)
{
	struct tk_sampling sampling = options->events[index];

	if (!options->event_count)
		tk_counter_find(&sampling.counter, "cpu-clock", NULL);
	bool is_wall = options->mode != TK_MODE_CPU && tk_counter_is_time(&sampling.counter);

	sampling.avoids_signal_stack = options->avoids_signal_stack;
	sampling.period = options->period;
	/* As in perf, a tracepoint is sampled each time, unless a rate is given. */
	if (tk_counter_is_tracepoint(&sampling.counter) && !options->period && !options->frequency_hz)
		sampling.period = 1;
	if (!sampling.period)
		sampling.frequency_hz = options->frequency_hz
		                            ?: is_wall ? WALL_FREQUENCY_HZ
		                                       : sampler->default_frequency_hz;
	if (options->wants_highest_rate) {
		bool hears_kernel = sampler->side_events != TK_SIDE_EVENTS_FROM_PROC;
		uint64_t limit_hz = hears_kernel ? tk_perf_highest_rate_hz() : UINT64_MAX;

		if (is_wall || !hears_kernel)
			limit_hz = TK_MIN(limit_hz, TK_SECOND / SHORTEST_TICK_NS);
		sampling.frequency_hz = TK_MIN(sampling.frequency_hz, limit_hz);
	}
	return sampling;
}

/* Those without a metric add to that of the source that samples time on the CPU. After a poll they
 * are called from the last to the first. */
static bool open_waits(struct tk_sources *sources, const struct tk_source *on_cpu,
                       struct tk_source_setup setup, struct tk_error *err)
{
	static const struct tk_source_ops *const all[] = {
		&tk_source_lock_holders, &tk_source_coroutines, &tk_source_parked_threads, &tk_source_waits
	};

	setup.user_only = on_cpu->user_only;
	for (size_t i = 0; i < TK_COUNT(all); i++) {
		struct tk_source *source = tk_sources_open(sources, all[i], &setup, err);

		if (!source)
			return false;
		source->metric_id = source->metric_id ?: on_cpu->metric_id;
	}
	return true;
}

static bool open_alloc(struct tk_capture *capture, struct tk_source_setup setup,
                       struct tk_error *err)
{
	struct tk_dispatch *dispatch = &capture->dispatch;
	struct tk_source *faults = NULL;

	setup.sampling = tk_alloc_sampling_of_faults(setup.alloc);
	if (setup.alloc->uses_probes && !dispatch->sampler->has_probes)
		return tk_fail(err, 0, "only the bpf sampler can probe malloc, as --alloc-probes asks");
	if (tk_dispatch_hears_kernel(dispatch) &&
	    !(faults = tk_sources_open(&dispatch->sources, dispatch->sampler->source, &setup, err)))
		return false;
	const struct tk_source *source =
		tk_sources_open(&dispatch->sources, &tk_source_alloc, &setup, err);
	if (source && faults)
		faults->metric_id = source->metric_id;
	capture->highest_hz = UINT64_MAX;
	return source;
}

static bool open_sources(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_dispatch *dispatch = &capture->dispatch;
	const struct tk_sampler *sampler = dispatch->sampler;
	struct tk_sources *sources = &dispatch->sources;
	struct tk_source_setup setup = {
		.mode = options->mode,
		.wants_wakers = options->wants_wakers,
		.polling = &dispatch->polling,
		.watches = &dispatch->watches,
		.vms = &dispatch->vms,
		.proc_events = tk_dispatch_hears_kernel(dispatch) ? NULL : &dispatch->proc_events,
		.alloc = options->alloc,
		.queued_bytes = &dispatch->queue->bytes,
	};

	capture->highest_hz = 0;
	for (size_t i = 0; i < event_count(options); i++) {
		bool is_alloc = tk_counter_is_alloc(&options->events[i].counter);

		if (is_alloc && !open_alloc(capture, setup, err))
			return false;
		if (is_alloc || !sampler->source)
			continue;
		setup.sampling = sampling_of(options, i, sampler);
		dispatch->has_tracepoints |= tk_counter_is_tracepoint(&setup.sampling.counter);
		capture->highest_hz =
			TK_MAX(capture->highest_hz, setup.sampling.frequency_hz ?: UINT64_MAX);
		const struct tk_source *source = tk_sources_open(sources, sampler->source, &setup, err);

		if (!source || !tk_handover_open(capture, source, &setup, err) ||
		    (options->mode != TK_MODE_CPU && tk_counter_is_time(&setup.sampling.counter) &&
		     !open_waits(sources, source, setup, err)))
			return false;
	}
	for (size_t i = 0; i < options->further_source_count; i++) {
		setup.sampling = options->further_sources[i].sampling;
		if (!tk_sources_open(sources, options->further_sources[i].ops, &setup, err))
			return false;
	}
	if (!tk_dispatch_hears_kernel(dispatch))
		return true;
	if (!tk_sources_open(sources, &tk_source_side_events, &setup, err))
		return false;
	/* It is opened last either way, since a sampler can say better why it does not work. */
	for (size_t i = sources->len - 1; i && sampler->side_events == TK_SIDE_EVENTS_FIRST; i--)
		tk_swap(sources->at[i], sources->at[i - 1]);
	return true;
}

static bool begin_following(struct tk_capture *capture, struct tk_error *err)
{
	struct tk_dispatch *dispatch = &capture->dispatch;
	uint64_t period_ns = tk_sources_summed(&dispatch->sources).poll_period_ns;

	if (period_ns && period_ns < SHORTEST_TICK_NS)
		return tk_fail(err, 0,
		               "threads cannot be polled more than 10,000 times a second\nLower -F.");
	dispatch->threads.room_for_sources = dispatch->sources.thread_size;
	dispatch->polling = (struct tk_thread_poll){ &dispatch->threads, period_ns };
	return tk_attach_begin(&capture->attach, err);
}

static bool try_sampler(struct tk_capture *capture, const struct tk_sampler *sampler,
                        struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_dispatch *dispatch = &capture->dispatch;
	size_t ticking_count = event_count(options) - !!options->alloc;
	struct tk_sampling first = sampling_of(
		options, ticking_count && tk_counter_is_alloc(&options->events[0].counter), sampler);
	/* Hooks follow recipes by themselves. */
	bool follows_recipes = sampler->follows_recipes || (!ticking_count && options->alloc->listener);

	if (options->wants_wakers && !sampler->sees_wakers)
		return tk_fail(err, 0, "only the bpf sampler can see who ends a wait, as --wakers asks");
	dispatch->sampler = sampler;
	dispatch->proc_events =
		(struct tk_proc_events){ dispatch->modules,
		                         .is_frugal = sampler->reads_proc_rarely || !ticking_count };
	dispatch->takes_snapshots = sampler->source || options->alloc;
	dispatch->vms = (struct tk_vms){
		follows_recipes ? NULL : sampler->name,
		.is_on_trial = !options->sampler && !follows_recipes && ticking_count == 1 &&
		               tk_counter_is_time(&first.counter),
	};
	if (options->cache)
		tk_swap(options->cache->capture_cache, dispatch->vms.cache);
	capture->attach = (struct tk_attach){ dispatch, -1 };
	if (open_sources(capture, err) && begin_following(capture, err) &&
	    suits_runtimes(capture, err) &&
	    (!options->alloc || tk_dispatch_hears_kernel(dispatch) ||
	     tk_alloc_can_follow(options->alloc, &dispatch->vms, err)))
		return true;
	tk_capture_close(capture);
	return false;
}

/* The ids that the metrics get here are those that the sources were given. */
static void describe_sources(const struct tk_capture *capture)
{
	const struct tk_sources *sources = &capture->dispatch.sources;
	struct tk_profile *profile = capture->live->profile;

	tk_profile_set_text(profile, TK_FACT_SAMPLER, capture->dispatch.sampler->name);
	tk_profile_set_number(profile, TK_FACT_USER_ONLY, tk_sources_summed(sources).user_only);
	tk_profile_set_number(profile, TK_FACT_HAS_BLOCKS, capture->options->alloc != NULL);
	for (size_t i = 0; i < sources->len; i++) {
		const struct tk_source_metric *metric = &sources->at[i]->metric;

		if (!metric->name)
			continue;
		uint32_t name = tk_profile_string(profile, metric->name);
		uint32_t unit = tk_profile_string(profile, metric->unit);

		tk_profile_append(profile, metrics, name, unit, metric->kind, metric->is_exact,
		                  metric->frequency_hz, metric->period);
	}
}

/* Keeps, as a fact, why each better sampler was passed over. */
static bool choose_sampler(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_sampler *wanted = capture->options->sampler;
	tk_auto(tk_buffer_clear) struct tk_buffer reasons = { 0 };

	tk_error_set(err, 0, "no sampler works here");
	const struct tk_sampler *const *choices =
		wanted ? (const struct tk_sampler *[]){ wanted, NULL } : tk_samplers;
	for (size_t i = 0; choices[i]; i++) {
		const struct tk_sampler *sampler = choices[i];
		struct tk_error why = { 0 };

		if (try_sampler(capture, sampler, &why)) {
			tk_profile_set_text(capture->live->profile, TK_FACT_SAMPLER_REASON,
			                    capture->options->scope->kind == TK_SCOPE_SELF
			                        ? "from inside the program"
			                    : wanted ? "chosen with --sampler"
			                             : tk_buffer_string(&reasons));
			return true;
		}
		tk_buffer_printf(&reasons, "%snot %s: %.*s", reasons.len ? "; " : "", sampler->name,
		                 (int)strcspn(why.message, "\n"), why.message);
		if (wanted)
			*err = why;
		else
			tk_error_advise(err, "%s: %s", sampler->name, why.message);
	}
	return false;
}

/* Its labels then come from the node, and not from the name that the user gave. */
static bool is_in_pod(const struct tk_scope *scope, struct tk_container_names *names)
{
	return scope->container &&
	       tk_container_place_of(tk_container_label(names, scope->pids.at[0]) ?: "").pod.len;
}

bool tk_capture_open(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_scope *scope = capture->options->scope;

	if (!TK_CAN_RECORD)
		return tk_fail(err, 0, "takibi cannot record on this CPU, only on x86-64 and aarch64");
	if (!tk_proc_is_ours()) {
		tk_error_set(err, 0, "/proc is missing, or is that of another PID namespace");
		tk_error_advise(err, "Mount it, as 'unshare --mount-proc' does.");
		return false;
	}
	capture->dispatch.scope = scope;
	capture->dispatch.titles.keeps_all = capture->options->keeps_arguments;
	if (scope->kind == TK_SCOPE_ALL)
		tk_container_names_load(&capture->containers);
	if (scope->kind == TK_SCOPE_ALL || is_in_pod(scope, &capture->containers))
		capture->dispatch.containers = &capture->containers;
	if (!may_read_sleepers(capture->options, err) || !choose_sampler(capture, err))
		return false;
	describe_sources(capture);
	if (capture->dispatch.polling.period_ns)
		tk_ask_to_be_on_time();
	/* Or a daemon would be lost to us when its parent exits. */
	if (scope->kind == TK_SCOPE_LAUNCH && !tk_dispatch_hears_kernel(&capture->dispatch))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	return true;
}

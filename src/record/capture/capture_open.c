/* Choosing a sampler, and attaching with it. */
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "process/permissions.h"
#include "record/capture/capture.h"
#include "unwind/arch/arch.h"

#define WALL_FREQUENCY_HZ 99
#define SHORTEST_TICK_NS 100000
#define LONGEST_BATCH_NS (25 * TK_MS)

void tk_capture_close(struct tk_capture *capture)
{
	struct tk_sampler *sampler = tk_move(capture->reorder.sampler);

	if (!sampler)
		return;
	sampler->ops->close(sampler);
	if (capture->options->cache)
		tk_swap(capture->options->cache->capture_cache, capture->reorder.vms.cache);
	tk_attach_clear(&capture->attach);
	tk_reorder_clear(&capture->reorder);
	tk_thread_poll_clear(&capture->polling);
	tk_waits_clear(&capture->waits);
	tk_parking_clear(&capture->parking);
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
	struct tk_reorder *reorder = &capture->reorder;
	bool has_choice = true;
	bool has_runtime = options->command && tk_runtime_is_expected(options->command);

	/* Those that are there already get their recipes before the first sample. */
	tk_reorder_pass_on(reorder, tk_now_ns());
	if (!reorder->vms.is_on_trial)
		return true;
	reorder->vms.is_on_trial = false;
	for (size_t i = 0; i < options->scope->pids.len; i++)
		has_choice &= tk_may_trace(tk_proc_live_thread(options->scope->pids.at[i]), true, NULL);
	if (has_choice && (has_runtime || tk_vms_need_recipes(&reorder->vms)))
		return tk_fail(err, 0, "it cannot see Ruby's frames");
	return true;
}

static bool try_sampler(struct tk_capture *capture, const struct tk_sampler_ops *ops,
                        struct tk_error *err)
{
	const struct tk_record_options *options = capture->options;
	struct tk_sampling *sampling = &capture->sampling;
	struct tk_reorder *reorder = &capture->reorder;

	*sampling = options->sampling;
	sampling->modules = reorder->modules;
	if (!sampling->frequency_hz && !sampling->period)
		sampling->frequency_hz =
			options->mode == TK_MODE_CPU ? ops->default_frequency_hz : WALL_FREQUENCY_HZ;
	reorder->sampler = ops->open(sampling, err);
	if (!reorder->sampler)
		return false;
	uint64_t period_ns = sampling->period ?: TK_SECOND / sampling->frequency_hz;
	uint64_t periods = options->mode == TK_MODE_CPU
	                       ? TK_MIN(ops->periods_a_tick, LONGEST_BATCH_NS / period_ns)
	                       : 0;
	capture->polling = (struct tk_thread_poll){ .period_ns = period_ns * (periods ?: 1) };
	capture->waits = (struct tk_waits){ &capture->polling, reorder->sampler };
	capture->parking = (struct tk_parking){ &reorder->vms, period_ns };
	reorder->vms = (struct tk_vms){ reorder->sampler,
		                            .is_on_trial = !options->sampler && !ops->follows_recipes &&
		                                           tk_counter_is_time(&sampling->counter) };
	if (options->cache)
		tk_swap(options->cache->capture_cache, reorder->vms.cache);
	reorder->sampler->vms = &reorder->vms;
	capture->attach = (struct tk_attach){ reorder, -1 };
	reorder->polling = ops->tick || options->mode != TK_MODE_CPU ? &capture->polling : NULL;
	reorder->waits = options->mode != TK_MODE_CPU ? &capture->waits : NULL;
	if (reorder->polling && period_ns < SHORTEST_TICK_NS)
		tk_error_set(err, 0, "threads cannot be polled more than 10,000 times a second\nLower -F.");
	else if (tk_attach_begin(&capture->attach, err) && suits_runtimes(capture, err))
		return true;
	tk_capture_close(capture);
	return false;
}

/* Keeps, as a fact, why each better sampler was passed over. */
static bool choose_sampler(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_sampler_ops *wanted = capture->options->sampler;
	tk_auto(tk_buffer_clear) struct tk_buffer reasons = { 0 };

	tk_error_set(err, 0, "no sampler works here");
	const struct tk_sampler_ops *const *choices =
		wanted ? (const struct tk_sampler_ops *[]){ wanted, NULL } : tk_samplers;
	for (size_t i = 0; choices[i]; i++) {
		const struct tk_sampler_ops *ops = choices[i];
		struct tk_error why = { 0 };

		if (try_sampler(capture, ops, &why)) {
			tk_profile_set_text(capture->live->profile, TK_FACT_SAMPLER_REASON,
			                    capture->options->scope->kind == TK_SCOPE_SELF
			                        ? "from inside the program"
			                    : wanted ? "chosen with --sampler"
			                             : tk_buffer_string(&reasons));
			return true;
		}
		tk_buffer_printf(&reasons, "%snot %s: %.*s", reasons.len ? "; " : "", ops->name,
		                 (int)strcspn(why.message, "\n"), why.message);
		if (wanted)
			*err = why;
		else
			tk_error_advise(err, "%s: %s", ops->name, why.message);
	}
	return false;
}

/* A tick that had to wait for a CPU would come just when some thread has gone to sleep. From Linux
 * 6.12 a short time slice gets any thread in early; the priority needs CAP_SYS_NICE. */
static void ask_to_be_on_time(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr), .nice = -20, .slice_ns = 100000 };

	if (syscall(SYS_sched_setattr, 0, &attr, 0) != 0) {
		attr.nice = getpriority(PRIO_PROCESS, 0);
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
	prctl(PR_SET_TIMERSLACK, 1);
}

bool tk_capture_open(struct tk_capture *capture, struct tk_error *err)
{
	const struct tk_scope *scope = capture->options->scope;

	if (!tk_arch_host())
		return tk_fail(err, 0, "takibi cannot record on this CPU yet, only on x86-64");
	if (!tk_proc_is_ours()) {
		tk_error_set(err, 0, "/proc is missing, or is that of another PID namespace");
		tk_error_advise(err, "Mount it, as 'unshare --mount-proc' does.");
		return false;
	}
	capture->reorder.scope = scope;
	if (scope->kind == TK_SCOPE_ALL) {
		tk_container_names_load(&capture->containers);
		capture->reorder.containers = &capture->containers;
	}
	if (!may_read_sleepers(capture->options, err) || !choose_sampler(capture, err))
		return false;
	if (capture->reorder.polling)
		ask_to_be_on_time();
	/* Or a daemon would be lost to the attaching when its parent exits. */
	if (scope->kind == TK_SCOPE_LAUNCH && !tk_sampler_hears_events(capture->reorder.sampler))
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	return true;
}

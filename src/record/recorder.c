#include "record/recorder.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "process/root.h"
#include "record/drain.h"
#include "record/namer.h"
#include "record/stacker.h"
#include "record/writer.h"

#define QUEUE_SIZE (32 * TK_MIB)
#define DRAIN_INTERVAL_NS (50 * TK_MS)
#define NAME_INTERVAL_NS (200 * TK_MS)
#define FLUSH_INTERVAL_NS (500 * TK_MS)

enum stage {
	DRAIN,
	UNWIND,
	NAME,
	WRITE,
	STAGE_COUNT
};

struct tk_recorder {
	const struct tk_record_options *options;
	struct tk_ledger ledger;
	struct tk_queue queue;
	struct tk_drain drain;
	struct tk_stacker stacker;
	struct tk_namer namer;
	struct tk_writer writer;

	pthread_t threads[STAGE_COUNT];
	bool is_running[STAGE_COUNT];
	/* Each stage ends once the one before it has, and has its eventfd written to for that. */
	int end_fds[STAGE_COUNT];
	uint64_t start_ns; /* after the delay */
	bool is_sampling;
	uint64_t cpu_time_before_ns;
	_Atomic bool give_up;
	int write_errno;
};

static void end_stage(struct tk_recorder *recorder, enum stage stage)
{
	eventfd_write(recorder->end_fds[stage], 1);
}

static bool wait_for_end(const struct tk_recorder *recorder, enum stage stage, uint64_t timeout_ns)
{
	struct pollfd end = { recorder->end_fds[stage], POLLIN, 0 };
	struct timespec timeout = tk_timespec(timeout_ns);

	return ppoll(&end, 1, &timeout, NULL) > 0;
}

static void begin_sampling(struct tk_recorder *recorder)
{
	struct tk_sampler *sampler = recorder->drain.sampler;

	recorder->cpu_time_before_ns = sampler->ops->cpu_time_ns(sampler);
	sampler->ops->set_running(sampler, true);
	recorder->is_sampling = true;
}

static void record_losses(struct tk_recorder *recorder)
{
	const struct tk_sampler *sampler = recorder->drain.sampler;
	struct tk_profile *profile = tk_ledger_lock(&recorder->ledger);

	tk_profile_set_number(profile, TK_FACT_LOST_SAMPLES,
	                      sampler->lost_samples + recorder->drain.dropped_samples);
	tk_profile_set_number(profile, TK_FACT_LOST_EVENTS, sampler->lost_side_events);
	tk_profile_set_number(profile, TK_FACT_THROTTLED, sampler->throttled);
	tk_ledger_unlock(&recorder->ledger);
}

static void end_sampling(struct tk_recorder *recorder)
{
	struct tk_sampler *sampler = recorder->drain.sampler;

	sampler->ops->set_running(sampler, false);
	uint64_t duration_ns = tk_now_ns() - recorder->start_ns;
	uint64_t cpu_time_ns = sampler->ops->cpu_time_ns(sampler) - recorder->cpu_time_before_ns;
	struct tk_profile *profile = tk_ledger_lock(&recorder->ledger);
	tk_profile_set_number(profile, TK_FACT_DURATION, duration_ns);
	tk_profile_set_number(profile, TK_FACT_CPU_TIME, cpu_time_ns);
	tk_ledger_unlock(&recorder->ledger);
}

static void *run_drain(void *argument)
{
	struct tk_recorder *recorder = argument;
	struct tk_sampler *sampler = recorder->drain.sampler;
	uint64_t duration_ns = recorder->options->duration_ns;
	uint64_t end_ns = duration_ns ? recorder->start_ns + duration_ns : UINT64_MAX;
	uint64_t next_report_ns = 0;

	for (uint64_t now_ns; (now_ns = tk_now_ns()) < end_ns && !wait_for_end(recorder, DRAIN, 0);) {
		if (!recorder->is_sampling && now_ns >= recorder->start_ns)
			begin_sampling(recorder);
		uint64_t deadline_ns = recorder->is_sampling ? end_ns : recorder->start_ns;
		sampler->ops->wait(sampler, recorder->end_fds[DRAIN],
		                   TK_MIN(deadline_ns - now_ns, DRAIN_INTERVAL_NS));
		tk_drain_pump(&recorder->drain, false);
		if (now_ns >= next_report_ns) {
			record_losses(recorder);
			next_report_ns = now_ns + FLUSH_INTERVAL_NS;
		}
	}
	if (recorder->is_sampling)
		end_sampling(recorder);
	tk_drain_pump(&recorder->drain, true);
	record_losses(recorder);
	tk_queue_close(&recorder->queue);
	/* This can wait on the kernel, so it is done while the other stages finish. */
	sampler->ops->close(tk_move(recorder->drain.sampler));
	return NULL;
}

static void *run_unwind(void *argument)
{
	struct tk_recorder *recorder = argument;
	tk_auto(tk_events_clear) struct tk_events events = { 0 };

	for (; tk_queue_receive(&recorder->queue, &events); events.list.len = 0) {
		for (size_t i = 0; i < events.list.len; i++) {
			tk_stacker_apply(&recorder->stacker, events.list.at[i].event);
			tk_queue_release(&recorder->queue, events.list.at[i].event);
		}
	}
	end_stage(recorder, NAME);
	return NULL;
}

static void *run_name(void *argument)
{
	struct tk_recorder *recorder = argument;

	for (bool last = false; !last;) {
		last = wait_for_end(recorder, NAME, NAME_INTERVAL_NS);
		tk_namer_catch_up(&recorder->namer);
	}
	end_stage(recorder, WRITE);
	return NULL;
}

static void *run_write(void *argument)
{
	struct tk_recorder *recorder = argument;

	for (bool last = false;; last = wait_for_end(recorder, WRITE, FLUSH_INTERVAL_NS)) {
		recorder->write_errno = tk_writer_flush(&recorder->writer, last) ? 0 : errno;
		if (last)
			return NULL;
	}
}

static bool try_sampler(struct tk_recorder *recorder, const struct tk_sampler_ops *ops,
                        struct tk_error *err)
{
	const struct tk_record_options *options = recorder->options;
	struct tk_drain *drain = &recorder->drain;

	drain->sampler = ops->open(&options->sampling, err);
	if (!drain->sampler)
		return false;
	if (options->launched ? tk_drain_follow_launch(drain, options->launched, err)
	                      : tk_drain_attach(drain, &options->pids, err))
		return true;
	ops->close(tk_move(drain->sampler));
	tk_drain_clear(drain);
	return false;
}

/* Keeps, as a fact, why each better sampler was passed over. */
static bool choose_sampler(struct tk_recorder *recorder, struct tk_error *err)
{
	const struct tk_sampler_ops *wanted = recorder->options->sampler;
	tk_auto(tk_buffer_clear) struct tk_buffer reasons = { 0 };

	for (size_t i = 0; tk_samplers[i]; i++) {
		const struct tk_sampler_ops *ops = tk_samplers[i];

		if (wanted && ops != wanted)
			continue;
		if (try_sampler(recorder, ops, err)) {
			tk_profile_set_text(recorder->ledger.profile, TK_FACT_SAMPLER_REASON,
			                    wanted ? "as asked" : tk_buffer_string(&reasons));
			return true;
		}
		tk_buffer_printf(&reasons, "%snot %s: %.*s", reasons.len ? "; " : "", ops->name,
		                 (int)strcspn(err->message, "\n"), err->message);
		tk_error_wrap(err, "cannot use the %s sampler", ops->name);
	}
	return false;
}

static bool prepare(struct tk_recorder *recorder, struct tk_error *err)
{
	struct tk_debug_search search = { .host = tk_host_opener(), .give_up = &recorder->give_up };
	bool ok = true;

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		ok &= (recorder->end_fds[stage] = eventfd(0, EFD_CLOEXEC)) >= 0;
	if (!ok)
		return tk_fail(err, errno, "cannot set up a recording");
	pthread_mutex_init(&recorder->ledger.lock, NULL);
	tk_queue_init(&recorder->queue, QUEUE_SIZE);
	recorder->ledger.profile = tk_profile_new();
	recorder->drain.modules = tk_modules_new(&search);
	recorder->drain.queue = &recorder->queue;
	recorder->namer.ledger = recorder->writer.ledger = &recorder->ledger;
	if (!recorder->ledger.profile || !recorder->drain.modules)
		return tk_fail_memory(err);
	if (!tk_arch_host())
		return tk_fail(err, 0, "takibi cannot record on this CPU yet, only on x86-64");
	return choose_sampler(recorder, err);
}

struct tk_recorder *tk_recorder_new(const struct tk_record_options *options, struct tk_error *err)
{
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder) {
		tk_fail_memory(err);
		return NULL;
	}
	recorder->options = options;
	recorder->namer.kernel.program_fd = -1;
	return prepare(recorder, err) ? tk_move(recorder) : NULL;
}

/* Returns the id of the metric. */
static uint32_t describe(struct tk_recorder *recorder)
{
	const struct tk_record_options *options = recorder->options;
	const struct tk_sampling *sampling = &options->sampling;
	struct tk_profile *profile = recorder->ledger.profile;
	const char *unit = tk_counter_is_time(&sampling->counter) ? TK_UNIT_TIME : TK_UNIT_EVENTS;

	tk_profile_set_text(profile, TK_FACT_VERSION, options->version);
	tk_profile_set_text(profile, TK_FACT_TARGET, options->target);
	tk_profile_set_text(profile, TK_FACT_SAMPLER, recorder->drain.sampler->ops->name);
	tk_profile_set_number(profile, TK_FACT_USER_ONLY, recorder->drain.sampler->user_only);
	tk_profile_set_number(profile, sampling->period ? TK_FACT_PERIOD : TK_FACT_FREQUENCY,
	                      sampling->period ?: sampling->frequency_hz);
	tk_profile_set_number(profile, TK_FACT_START_MONOTONIC, recorder->start_ns);
	tk_profile_set_number(profile, TK_FACT_START_UNIX,
	                      tk_clock_ns(CLOCK_REALTIME) + options->delay_ns);
	uint32_t name = tk_profile_string(profile, sampling->counter.name);
	return tk_profile_intern(profile, metrics, .name = name,
	                         .unit = tk_profile_string(profile, unit));
}

static void find_kernel(struct tk_recorder *recorder)
{
	struct tk_sampler *sampler = recorder->drain.sampler;
	struct tk_kernel_names *names = &recorder->namer.kernel;

	names->base_mem_addr = sampler->user_only ? 0 : tk_kernel_base();
	recorder->ledger.kernel_base_mem_addr = names->base_mem_addr;
	if (sampler->ops->kernel_name_program)
		names->program_fd = sampler->ops->kernel_name_program(sampler);
}

bool tk_recorder_start(struct tk_recorder *recorder, int fd, struct tk_error *err)
{
	static void *(*const runners[STAGE_COUNT])(void *) = { run_drain, run_unwind, run_name,
		                                                   run_write };

	recorder->writer.fd = fd;
	find_kernel(recorder);
	recorder->start_ns = tk_now_ns() + recorder->options->delay_ns;
	if (!tk_stacker_init(&recorder->stacker, &recorder->ledger, describe(recorder),
	                     recorder->start_ns))
		return tk_fail_memory(err);
	if (!recorder->options->delay_ns)
		begin_sampling(recorder);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		int code = pthread_create(&recorder->threads[stage], NULL, runners[stage], recorder);

		if (code)
			return tk_fail(err, code, "cannot start a thread");
		recorder->is_running[stage] = true;
	}
	return true;
}

int tk_recorder_done_fd(const struct tk_recorder *recorder)
{
	return recorder->end_fds[WRITE];
}

struct tk_progress tk_recorder_progress(struct tk_recorder *recorder)
{
	uint64_t now_ns = tk_now_ns();
	const struct tk_profile *profile = tk_ledger_lock(&recorder->ledger);
	struct tk_progress progress = {
		.sampling = now_ns >= recorder->start_ns,
		.elapsed_ns = now_ns - TK_MIN(now_ns, recorder->start_ns),
		.samples = profile->samples.len - 1,
		.lost_samples = tk_profile_fact_number(profile, TK_FACT_LOST_SAMPLES),
	};

	tk_ledger_unlock(&recorder->ledger);
	return progress;
}

void tk_recorder_stop(struct tk_recorder *recorder)
{
	end_stage(recorder, DRAIN);
}

void tk_recorder_hurry(struct tk_recorder *recorder)
{
	recorder->give_up = true;
}

bool tk_recorder_finish(struct tk_recorder *recorder, struct tk_error *err)
{
	tk_recorder_stop(recorder);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		if (recorder->is_running[stage])
			pthread_join(recorder->threads[stage], NULL);
		recorder->is_running[stage] = false;
	}
	if (recorder->ledger.profile && recorder->ledger.profile->failed)
		return tk_fail_memory(err);
	return !recorder->write_errno || tk_fail(err, 0, "%s", strerror(recorder->write_errno));
}

struct tk_profile *tk_recorder_profile(struct tk_recorder *recorder)
{
	return recorder->ledger.profile;
}

void tk_recorder_free(struct tk_recorder *recorder)
{
	if (!recorder)
		return;
	tk_recorder_hurry(recorder);
	tk_recorder_finish(recorder, NULL);
	if (recorder->drain.sampler)
		recorder->drain.sampler->ops->close(recorder->drain.sampler);
	tk_writer_clear(&recorder->writer);
	tk_namer_clear(&recorder->namer);
	tk_stacker_clear(&recorder->stacker);
	tk_drain_clear(&recorder->drain);
	tk_queue_clear(&recorder->queue);
	tk_modules_free(recorder->drain.modules);
	tk_vec_clear(&recorder->ledger.modules);
	tk_profile_free(recorder->ledger.profile);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		tk_close(&recorder->end_fds[stage]);
	free(recorder);
}

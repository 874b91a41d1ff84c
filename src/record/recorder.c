#include "record/recorder.h"

#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "process/source_file.h"
#include "profile/describe.h"
#include "profile/heap.h"
#include "record/cache.h"
#include "record/capture/capture.h"
#include "record/names/namer.h"
#include "record/stacks/next_profile.h"
#include "record/stacks/stacker.h"
#include "record/writer.h"
#include "runtime/reasons.h"

#define QUEUE_SIZE (32 * TK_MIB)
#define NAME_INTERVAL_NS (100 * TK_MS)
#define ROLLING_NAME_INTERVAL_NS (250 * TK_MS)
#define FLUSH_INTERVAL_NS (500 * TK_MS)

enum stage {
	CAPTURE,
	UNWIND,
	NAME,
	DOWNLOAD,
	WRITE,
	STAGE_COUNT
};

struct tk_recorder {
	const struct tk_record_options *options;
	struct tk_live_profile *live; /* NULL once a roller has taken it */
	struct tk_services services;
	struct tk_queue queue;
	struct tk_capture capture;
	struct tk_stacker stacker;
	struct tk_namer namer;
	struct tk_namer downloader;
	struct tk_digester digester;
	struct tk_writer writer;
	struct tk_rolling_writer *roller; /* in place of the writer, or NULL */

	pthread_t threads[STAGE_COUNT];
	_Atomic pid_t tids[STAGE_COUNT]; /* of the later stages, while they have the usual priority */
	bool is_running[STAGE_COUNT];
	/* Each stage ends once the one before it has, and has its eventfd written to for that. */
	int end_fds[STAGE_COUNT];
	/* The capture thread posts `answered` when it has opened, and again when it has started. */
	sem_t answered;
	sem_t may_start;
	const char *sampler_name;
	bool is_open;
	bool is_wanted;
	struct tk_error open_error;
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

/* Among thousands of busy threads, one gets too little of a CPU to keep up. */
static void ask_to_keep_up(const struct tk_recorder *recorder, pid_t tid)
{
	if (recorder->options->scope->kind != TK_SCOPE_SELF)
		tk_ask_for_high_priority(tid);
}

/* Naming and writing can usually wait. But in a crowd they wait for seconds, and may hold a lock
 * that the first two stages need. */
static void hasten_later_stages(struct tk_recorder *recorder)
{
	for (enum stage stage = NAME; stage < STAGE_COUNT; stage++) {
		pid_t tid = atomic_exchange(&recorder->tids[stage], 0);

		if (tid)
			ask_to_keep_up(recorder, tid);
	}
}

static void *run_capture(void *argument)
{
	struct tk_recorder *recorder = argument;

	ask_to_keep_up(recorder, 0);
	recorder->is_open = tk_capture_open(&recorder->capture, &recorder->open_error);
	sem_post(&recorder->answered);
	TEMP_FAILURE_RETRY(sem_wait(&recorder->may_start));
	if (recorder->is_wanted) {
		tk_capture_start(&recorder->capture);
		sem_post(&recorder->answered);
		tk_capture_run(&recorder->capture, recorder->end_fds[CAPTURE]);
	}
	tk_queue_close(&recorder->queue);
	tk_capture_close(&recorder->capture);
	return NULL;
}

static void *run_unwind(void *argument)
{
	struct tk_recorder *recorder = argument;
	tk_auto(tk_events_clear) struct tk_events events = { 0 };
	size_t crowd = tk_crowd_size();

	ask_to_keep_up(recorder, 0);
	for (; tk_queue_receive(&recorder->queue, &events); events.list.len = 0) {
		for (size_t i = 0; i < events.list.len; i++) {
			struct tk_event *event = events.list.at[i].event;

			if (!event) {
				tk_stacker_next_profile(&recorder->stacker);
				continue;
			}
			if (recorder->stacker.tasks.threads.len > crowd)
				hasten_later_stages(recorder);
			tk_stacker_apply(&recorder->stacker, event);
			tk_queue_release(&recorder->queue, event);
		}
	}
	tk_stacker_finish(&recorder->stacker);
	end_stage(recorder, NAME);
	return NULL;
}

static void *keep_naming(struct tk_recorder *recorder, struct tk_namer *namer, enum stage stage)
{
	/* Nobody watches a program's recording of itself grow, and each waking may take its CPU. */
	uint64_t interval_ns = recorder->options->scope->kind == TK_SCOPE_SELF ? FLUSH_INTERVAL_NS
	                       : recorder->roller ? ROLLING_NAME_INTERVAL_NS
	                                          : NAME_INTERVAL_NS;

	recorder->tids[stage] = gettid();
	for (bool last = false; !last;) {
		last = wait_for_end(recorder, stage, interval_ns);
		tk_namer_catch_up(namer);
		if (namer->digester && last)
			tk_digester_catch_up(namer->digester, namer->live, true);
		if (namer->is_offline && !last)
			tk_services_refresh(&recorder->services);
	}
	end_stage(recorder, stage + 1);
	return NULL;
}

static void *run_name(void *argument)
{
	return keep_naming(argument, &((struct tk_recorder *)argument)->namer, NAME);
}

static void *run_download(void *argument)
{
	return keep_naming(argument, &((struct tk_recorder *)argument)->downloader, DOWNLOAD);
}

static void *run_write(void *argument)
{
	struct tk_recorder *recorder = argument;

	recorder->tids[WRITE] = gettid();
	for (bool last = false;; last = wait_for_end(recorder, WRITE, FLUSH_INTERVAL_NS)) {
		if (recorder->roller)
			recorder->capture.oldest_number = recorder->roller->flush(recorder->roller, last);
		else
			recorder->write_errno = tk_writer_flush(&recorder->writer, last) ? 0 : errno;
		if (last)
			return NULL;
	}
}

static bool start_stage(struct tk_recorder *recorder, enum stage stage, struct tk_error *err)
{
	static void *(*const runners[])(void *) = { run_capture, run_unwind, run_name, run_download,
		                                        run_write };
	int code = pthread_create(&recorder->threads[stage], NULL, runners[stage], recorder);

	recorder->is_running[stage] = !code;
	return !code || tk_fail(err, code, "cannot start a thread");
}

/* Takes what the cache has, or gives it back. */
static void trade_cache(struct tk_recorder *recorder)
{
	struct tk_record_cache *cache = recorder->options->cache;

	if (!cache)
		return;
	tk_swap(cache->modules, recorder->capture.dispatch.modules);
	tk_swap(cache->unwind_cache, recorder->stacker.cache);
	tk_swap(cache->unwinder, recorder->stacker.unwinder);
	tk_swap(cache->named_binaries, recorder->namer.binaries);
	tk_swap(cache->digests, recorder->digester.cache);
}

static bool prepare(struct tk_recorder *recorder, struct tk_error *err)
{
	const struct tk_scope *scope = recorder->options->scope;
	struct tk_debug_search search = { .host = tk_host_opener() };
	bool ok = true;

	recorder->capture.options = recorder->options;
	trade_cache(recorder);
	/* Neither an agent nor a program that samples itself has asked to be on the network. */
	recorder->downloader.is_offline =
		recorder->options->scope->kind == TK_SCOPE_SELF || recorder->options->is_rolling;
	if (recorder->options->is_rolling)
		recorder->capture.dispatch.services = &recorder->services;
	if (!recorder->downloader.is_offline)
		search.give_up = &recorder->give_up;
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		ok &= (recorder->end_fds[stage] = eventfd(0, EFD_CLOEXEC)) >= 0;
	if (!ok)
		return tk_fail(err, errno, "cannot set up a recording");
	tk_queue_init(&recorder->queue, QUEUE_SIZE);
	recorder->capture.live = recorder->live = tk_live_profile_new();
	if (!recorder->capture.dispatch.modules)
		recorder->capture.dispatch.modules = tk_modules_new(&search);
	recorder->capture.dispatch.queue = &recorder->queue;
	recorder->namer.live = recorder->downloader.live = recorder->writer.live = recorder->live;
	recorder->downloader.leader = &recorder->namer;
	recorder->downloader.digester = &recorder->digester;
	recorder->digester.has_root =
		scope->pids.len && tk_root_open_other(&recorder->digester.root, scope->pids.at[0]);
	if (!recorder->live || !recorder->capture.dispatch.modules)
		return tk_fail_memory(err);
	if (!start_stage(recorder, CAPTURE, err))
		return false;
	TEMP_FAILURE_RETRY(sem_wait(&recorder->answered));
	*err = recorder->open_error;
	if (recorder->is_open)
		recorder->sampler_name = recorder->capture.dispatch.sampler->name;
	return recorder->is_open;
}

struct tk_recorder *tk_recorder_new(const struct tk_record_options *options, struct tk_error *err)
{
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder) {
		tk_fail_memory(err);
		return NULL;
	}
	recorder->options = options;
	recorder->services = (struct tk_services)TK_SERVICES_EMPTY;
	recorder->namer.kernel.program_fd = recorder->downloader.kernel.program_fd = -1;
	sem_init(&recorder->answered, 0, 0);
	sem_init(&recorder->may_start, 0, 0);
	return prepare(recorder, err) ? tk_move(recorder) : NULL;
}

bool tk_recorder_sees_kernel(const struct tk_recorder *recorder)
{
	const struct tk_dispatch *dispatch = &recorder->capture.dispatch;

	return dispatch->sampler->has_kernel_frames && !tk_sources_summed(&dispatch->sources).user_only;
}

bool tk_recorder_has_recipe(const struct tk_recorder *recorder, pid_t pid)
{
	return tk_vms_find(&recorder->capture.dispatch.vms, pid);
}

const char *tk_recorder_sampler_name(const struct tk_recorder *recorder)
{
	return recorder->sampler_name;
}

static void describe(struct tk_recorder *recorder)
{
	const struct tk_record_options *options = recorder->options;
	struct tk_profile *profile = recorder->live->profile;
	bool is_partial = options->threads.len || options->owners.len;

	for (size_t i = 0; i < options->event_count; i++)
		is_partial |= options->events[i].skips_kernel || options->events[i].skips_user;
	tk_profile_set_text(profile, TK_FACT_VERSION, options->version);
	tk_profile_set_text(profile, TK_FACT_TARGET, options->target);
	if (is_partial)
		tk_profile_set_number(profile, TK_FACT_PARTIAL, 1);
	tk_profile_set_number(profile, TK_FACT_TIME_LIMITED,
	                      options->duration_ns || options->scope->kind != TK_SCOPE_LAUNCH);
	tk_profile_set_number(profile, TK_FACT_ALL_PROCESSES, options->scope->kind == TK_SCOPE_ALL);
	tk_profile_set_number(profile, TK_FACT_START_UNIX,
	                      tk_clock_ns(CLOCK_REALTIME) + options->delay_ns);
}

static void find_kernel(struct tk_recorder *recorder)
{
	struct tk_kernel_names *names = &recorder->namer.kernel;

	names->program_fd = tk_sources_kernel_name_program(&recorder->capture.dispatch.sources);
	if (tk_recorder_sees_kernel(recorder))
		names->base_mem_addr = tk_kernel_base()
		                           ?: names->program_fd >= 0 ? tk_kernel_random_base()
		                                                     : 0;
	recorder->live->kernel_base_mem_addr = names->base_mem_addr;
}

static bool start(struct tk_recorder *recorder, struct tk_error *err)
{
	describe(recorder);
	find_kernel(recorder);
	recorder->stacker = (struct tk_stacker){
		.live = recorder->live,
		.queue = &recorder->queue,
		.only_threads = &recorder->options->threads,
		.only_owners = &recorder->options->owners,
		.unwinder = recorder->stacker.unwinder,
		.cache = recorder->stacker.cache,
	};
	if (!tk_stacker_init(&recorder->stacker))
		return tk_fail_memory(err);
	recorder->is_wanted = true;
	sem_post(&recorder->may_start);
	TEMP_FAILURE_RETRY(sem_wait(&recorder->answered));
	recorder->stacker.keeps_code = !recorder->options->is_rolling;
	recorder->stacker.start_ns = recorder->capture.start_ns;
	recorder->stacker.heaps = (struct tk_heaps){ recorder->live, recorder->capture.start_ns,
		                                         .exit_frees = recorder->roller };
	tk_profile_set_number(tk_live_profile_lock(recorder->live), TK_FACT_START_MONOTONIC,
	                      recorder->capture.start_ns);
	tk_live_profile_unlock(recorder->live);
	for (enum stage stage = UNWIND; stage < STAGE_COUNT; stage++) {
		if (!start_stage(recorder, stage, err))
			return false;
	}
	return true;
}

bool tk_recorder_start(struct tk_recorder *recorder, int fd, struct tk_error *err)
{
	recorder->writer.fd = fd;
	return start(recorder, err);
}

struct tk_live_profile *tk_recorder_first_profile(const struct tk_recorder *recorder)
{
	return recorder->live;
}

bool tk_recorder_start_rolling(struct tk_recorder *recorder, struct tk_rolling_writer *writer,
                               struct tk_error *err)
{
	recorder->roller = writer;
	recorder->capture.roll_interval_ns = writer->interval_ns;
	recorder->live->services = &recorder->services;
	bool ok = start(recorder, err);
	recorder->live = NULL;
	return ok;
}

int tk_recorder_done_fd(const struct tk_recorder *recorder)
{
	return recorder->end_fds[WRITE];
}

struct tk_progress tk_recorder_progress(struct tk_recorder *recorder)
{
	uint64_t now_ns = tk_now_ns();
	const struct tk_profile *profile = tk_live_profile_lock(recorder->live);
	struct tk_progress progress = {
		.sampling = now_ns >= recorder->capture.start_ns,
		.elapsed_ns = now_ns - TK_MIN(now_ns, recorder->capture.start_ns),
		.samples = recorder->live->ticks,
		.lost_samples = tk_profile_fact_number(profile, TK_FACT_LOST_SAMPLES),
	};

	tk_live_profile_unlock(recorder->live);
	return progress;
}

size_t tk_recorder_look(struct tk_recorder *recorder,
                        void (*look)(void *context, const struct tk_profile *profile,
                                     size_t named_samples),
                        void *context)
{
	struct tk_profile *profile = tk_live_profile_lock(recorder->live);
	size_t count = recorder->namer.named_samples ?: 1;

	tk_profile_describe(profile, NULL);
	look(context, profile, count);
	tk_live_profile_unlock(recorder->live);
	return count;
}

void tk_recorder_stop(struct tk_recorder *recorder)
{
	end_stage(recorder, CAPTURE);
	sem_post(&recorder->may_start);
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
	if (recorder->roller)
		return !recorder->roller->has_trouble(recorder->roller, err);
	if (recorder->live && recorder->live->profile && recorder->live->profile->failed)
		return tk_fail_memory(err);
	return !recorder->write_errno || tk_fail(err, 0, "%s", strerror(recorder->write_errno));
}

struct tk_profile *tk_recorder_profile(struct tk_recorder *recorder)
{
	tk_profile_explain_waits(recorder->live->profile);
	tk_profile_derive_heap(recorder->live->profile);
	tk_profile_describe(recorder->live->profile, NULL);
	return recorder->live->profile;
}

struct tk_profile *tk_recorder_take_profile(struct tk_recorder *recorder)
{
	tk_recorder_profile(recorder);
	return tk_move(recorder->live->profile);
}

/* If it never started, the mappings that it found still hold their files open. */
static void release_unread(struct tk_recorder *recorder)
{
	const struct tk_events *events = &recorder->queue.events;

	for (size_t i = 0; i < events->list.len; i++) {
		const struct tk_event *event = events->list.at[i].event;

		if (event && event->type == TK_EVENT_MAP)
			tk_module_release(event->map.module);
	}
}

void tk_recorder_free(struct tk_recorder *recorder)
{
	if (!recorder)
		return;
	tk_recorder_hurry(recorder);
	tk_recorder_finish(recorder, NULL);
	release_unread(recorder);
	trade_cache(recorder);
	tk_writer_clear(&recorder->writer);
	tk_namer_clear(&recorder->namer);
	tk_namer_clear(&recorder->downloader);
	tk_digester_clear(&recorder->digester);
	tk_stacker_clear(&recorder->stacker);
	tk_capture_clear(&recorder->capture);
	tk_services_clear(&recorder->services);
	tk_queue_clear(&recorder->queue);
	tk_modules_free(recorder->capture.dispatch.modules);
	if (recorder->roller)
		recorder->roller->free(recorder->roller);
	tk_live_profile_free(recorder->live);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		tk_close(&recorder->end_fds[stage]);
	free(recorder);
}

#include "perfdata/import.h"

#include <inttypes.h>
#include <semaphore.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/lines.h"
#include "format/perf_names.h"
#include "perfdata/archive_kernel.h"
#include "perfdata/replay.h"
#include "process/command_line.h"
#include "profile/events.h"
#include "record/names/namer.h"
#include "record/stacks/stacker.h"
#include "source/counter.h"

#define SAMPLES_BETWEEN_NAMINGS 64
#define MOST_PROGRAMS_COMPARED 8

struct import {
	struct tk_perf_replay replay;
	struct tk_archive archive;
	struct tk_live_profile live;
	struct tk_stacker stacker;
	struct tk_map metrics; /* by counter */
	uint64_t samples;
	bool knows_machine;
	bool keeps_arguments;

	/* Fixed before the first kernel address can be named. */
	char kernel_build_id[2 * TK_PERF_BUILD_ID_SIZE + 1];
	char kernel_anchor[64];
	bool lacks_kernel_symbols;

	struct tk_namer namer;
	sem_t has_work;
	_Atomic bool is_stacked;
};

static void load_kernel_symbols(void *context, struct tk_symbols *symbols)
{
	struct import *import = context;

	import->lacks_kernel_symbols =
		!tk_archive_kernel_symbols(&import->archive, import->kernel_build_id, import->kernel_anchor,
	                               import->live.kernel_base_mem_addr, symbols);
}

static void *keep_naming(void *argument)
{
	struct import *import = argument;

	while (!import->is_stacked) {
		TEMP_FAILURE_RETRY(sem_wait(&import->has_work));
		tk_namer_catch_up(&import->namer);
	}
	return NULL;
}

static void learn_machine(struct import *import)
{
	const struct tk_perf_header *header = &import->replay.file.header;
	struct tk_archive *archive = &import->archive;
	struct utsname own;

	import->knows_machine = true;
	tk_unwinder_use(&import->stacker.unwinder,
	                tk_perf_replay_arch(&import->replay) ?: tk_arch_host());
	archive->written_unix_ns = import->replay.file.written_unix_ns;
	if (!header->host || uname(&own) != 0)
		return;
	archive->is_this_machine = strcmp(tk_perf_header_text(header, header->host), own.nodename) == 0;
	archive->is_another_machine = !archive->is_this_machine;
	archive->is_this_kernel =
		archive->is_this_machine &&
		strcmp(tk_perf_header_text(header, header->release), own.release) == 0;
}

/* The kernel's mapping is named after one of its symbols, whose address stands for its offset. */
static void map_kernel(struct import *import, struct tk_event *event)
{
	const struct tk_region *region = &event->map.region;
	const char *build_id = tk_perf_header_build_id(&import->replay.file.header, TK_PERF_KERNEL);

	if (import->live.kernel_base_mem_addr || !tk_starts_with(region->path, TK_PERF_KERNEL))
		return;
	snprintf(import->kernel_anchor, sizeof(import->kernel_anchor), "%s",
	         region->path + strlen(TK_PERF_KERNEL));
	snprintf(import->kernel_build_id, sizeof(import->kernel_build_id), "%s",
	         *event->map.build_id ? event->map.build_id : build_id);
	import->live.kernel_base_mem_addr = region->file_off;
	/* A perf that was killed has not said where it ran, but this kernel's very place and size do.
	 */
	if (!import->replay.file.header.host && !import->archive.places.kallsyms &&
	    tk_archive_is_running_kernel(region))
		import->archive.is_this_machine = import->archive.is_this_kernel = true;
}

static struct tk_counter name_counter(const struct import *import,
                                      const struct tk_perf_counter *recorded,
                                      struct tk_buffer *text)
{
	const char *told = tk_perf_header_text(&import->replay.file.header, recorded->name);
	struct tk_counter counter = { NULL, recorded->type, recorded->config };

	/* A hybrid CPU puts the kind of core in the upper half. */
	if (counter.type == PERF_TYPE_HARDWARE)
		counter.config &= UINT32_MAX;
	if (*told || (told = tk_counter_name(&counter)))
		tk_perf_add_event(text, tk_slice_of(told));
	else
		tk_buffer_printf(text, "event-%u-%" PRIx64, counter.type, counter.config);
	return counter;
}

/* The two kinds of core in a hybrid CPU have a counter each, and share a metric. */
static uint32_t add_metric(struct import *import, const struct tk_perf_counter *recorded)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	struct tk_counter counter = name_counter(import, recorded, &text);
	bool is_time = tk_counter_is_time(&counter);
	struct tk_profile *profile = tk_live_profile_lock(&import->live);
	uint32_t name = tk_profile_string(profile, tk_buffer_string(&text));
	uint32_t unit = tk_profile_string(profile, is_time ? TK_UNIT_TIME : TK_UNIT_EVENTS);
	uint32_t metric =
		tk_profile_find_metric(profile, tk_buffer_string(&text))
			?: tk_profile_intern(profile, metrics, name, unit,
	                             is_time ? TK_METRIC_CPU_TIME : TK_METRIC_COUNT,
	                             .frequency_hz = recorded->is_frequency ? recorded->rate : 0,
	                             .period = recorded->is_frequency ? 0 : recorded->rate);
	tk_live_profile_unlock(&import->live);
	return metric;
}

/* Metrics keep the order in which their counters are listed, whichever is sampled first. perf's own
 * "dummy" event only carries side events. */
static uint32_t metric_of(struct import *import, uint32_t counter)
{
	uint32_t metric = (uint32_t)tk_map_get(&import->metrics, counter);

	for (uint32_t i = 0; !metric && i <= counter; i++) {
		const struct tk_perf_counter *recorded = &import->replay.file.header.counters.at[i];
		bool is_dummy =
			recorded->type == PERF_TYPE_SOFTWARE && recorded->config == PERF_COUNT_SW_DUMMY;

		if ((i == counter || !is_dummy) && !tk_map_get(&import->metrics, i))
			tk_map_put(&import->metrics, i, add_metric(import, recorded));
	}
	return metric ?: (uint32_t)tk_map_get(&import->metrics, counter);
}

static void prepare_sample(struct import *import, struct tk_event *event)
{
	event->sample.metric = metric_of(import, event->sample.metric);
	if (import->samples++ % SAMPLES_BETWEEN_NAMINGS == 0)
		sem_post(&import->has_work);
}

static void apply(struct import *import, struct tk_event *event)
{
	if (!import->knows_machine)
		learn_machine(import);
	if (event->type == TK_EVENT_MAP && event->pid == TK_PERF_KERNEL_PID) {
		map_kernel(import, event);
		return;
	}
	if (event->type == TK_EVENT_MAP)
		event->map.module = tk_archive_module(
			&import->archive, &event->map.region,
			*event->map.build_id
				? event->map.build_id
				: tk_perf_header_build_id(&import->replay.file.header, event->map.region.path));
	if (event->type == TK_EVENT_SAMPLE)
		prepare_sample(import, event);
	tk_stacker_apply(&import->stacker, event);
}

static void stack_and_name(struct import *import)
{
	struct tk_namer downloader = { &import->live, &import->namer, .kernel.program_fd = -1 };
	pthread_t thread;
	bool has_thread = pthread_create(&thread, NULL, keep_naming, import) == 0;

	/* No record names the idle task. */
	tk_stacker_apply(&import->stacker, &(struct tk_event){ TK_EVENT_NAME, .name = "swapper" });
	for (struct tk_event *event; (event = tk_perf_replay_next(&import->replay)); free(event))
		apply(import, event);
	tk_stacker_finish(&import->stacker);
	import->is_stacked = true;
	sem_post(&import->has_work);
	if (has_thread)
		pthread_join(thread, NULL);
	tk_namer_catch_up(&import->namer);
	tk_namer_catch_up(&downloader);
	tk_namer_clear(&downloader);
}

/* Whatever is made of the profile, its user must learn why it lacks names. */
static void tell_of_missing_files(const struct import *import, struct tk_buffer *notes)
{
	const struct tk_module *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < import->live.modules.len; i++) {
		const struct tk_module *module = import->live.modules.at[i];

		if (module && !module->elf && !count++)
			first = module;
	}
	const struct tk_archive_places *places = &import->archive.places;
	const char *others = count > 1 ? ", nor some other binaries" : "";

	if (first && places->symfs)
		tk_buffer_printf(notes,
		                 "no file here or under %s matches %s%s; copy the recorded machine's file "
		                 "there, or unpack the result of 'perf archive' in ~/.debug\n",
		                 places->symfs, first->path, others);
	else if (first)
		tk_buffer_printf(notes,
		                 "no file here matches %s%s; give --symfs DIR, or unpack the result of "
		                 "'perf archive' in ~/.debug\n",
		                 first->path, others);
	if (import->lacks_kernel_symbols && places->kallsyms)
		tk_buffer_printf(
			notes,
			"%s does not have the recorded kernel's symbols; it must be that machine's "
			"/proc/kallsyms, as root reads it\n",
			places->kallsyms);
	else if (import->lacks_kernel_symbols)
		tk_buffer_add_string(
			notes, "the recorded kernel's symbols were not found; give --kallsyms FILE, a copy of "
				   "that machine's /proc/kallsyms\n");
}

/* A launched command is among the first programs. */
static bool names_program(const struct tk_profile *profile, const char *word)
{
	for (size_t id = 1; id < TK_MIN(profile->programs.len, MOST_PROGRAMS_COMPARED); id++) {
		const char *name = tk_profile_text(profile, profile->programs.at[id].name);

		if (*name && strcmp(tk_basename(word), name) == 0)
			return true;
	}
	return false;
}

/* The header has perf's own command line, which ends with its target's. That begins after "--", or
 * else with the name of a recorded program. */
static void describe_command(const struct import *import, struct tk_profile *profile)
{
	const struct tk_perf_header *header = &import->replay.file.header;
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	char *const *words = header->command.at;

	if (!header->command.len)
		return;
	for (char *const *word = words; !import->keeps_arguments && *word; word++) {
		if (word[1] && (strcmp(*word, "--") == 0 || names_program(profile, word[1]))) {
			words = word + 1;
			break;
		}
	}
	tk_describe_command(&text, words, import->keeps_arguments);
	tk_profile_set_text(profile, TK_FACT_TARGET, tk_buffer_string(&text));
}

static bool default_event_is_user_only(const struct import *import,
                                       const struct tk_profile *profile)
{
	const struct tk_perf_header *header = &import->replay.file.header;
	uint32_t metric = tk_profile_default_metric(profile);

	for (size_t i = 0; metric && i < header->counters.len; i++) {
		if (tk_map_get(&import->metrics, i) == metric)
			return header->counters.at[i].is_user_only;
	}
	return false;
}

static void describe(struct import *import, struct tk_profile *profile, struct tk_buffer *notes)
{
	const struct tk_perf_replay *replay = &import->replay;
	const struct tk_perf_header *header = &replay->file.header;

	tk_profile_set_number(profile, TK_FACT_USER_ONLY, default_event_is_user_only(import, profile));
	tk_profile_count_from_first_sample(profile);
	describe_command(import, profile);
	tk_profile_set_text(profile, TK_FACT_SAMPLER, TK_SAMPLER_IMPORTED);
	tk_profile_set_number(profile, TK_FACT_LOST_SAMPLES, replay->lost_samples);
	tk_profile_set_number(profile, TK_FACT_THROTTLED, replay->throttled);
	tk_profile_set_number(profile, TK_FACT_STACKS_AS_GIVEN, !replay->has_copied_stacks);
	if (header->unix_minus_clock_ns)
		tk_profile_set_number(profile, TK_FACT_START_UNIX,
		                      header->unix_minus_clock_ns +
		                          tk_profile_fact_number(profile, TK_FACT_START_MONOTONIC));
	tell_of_missing_files(import, notes);
	if (replay->has_unused_stacks)
		tk_buffer_add_string(
			notes, "its user stacks are in branch records or of another architecture, and "
				   "are left out; pipe it in through 'perf script' to have them\n");
	else if (!replay->has_call_graphs && import->samples)
		tk_buffer_add_string(notes, TK_NO_CALL_GRAPHS "\n");
}

static enum tk_read_result judge(const struct import *import, struct tk_error *err)
{
	const struct tk_perf_file *file = &import->replay.file;

	if (file->header.failed || import->live.profile->failed) {
		tk_fail_memory(err);
		return TK_READ_FAILED;
	}
	if (*file->damage.message) {
		*err = file->damage;
		return file->is_refused ? TK_READ_FAILED : TK_READ_DAMAGED;
	}
	if (!import->samples) {
		tk_error_set(err, 0, "it is a perf.data file, but has no samples");
		return TK_READ_FAILED;
	}
	if (!file->is_unfinished)
		return TK_READ_WHOLE;
	tk_error_set(err, 0, "it is unfinished: perf was killed, or is still recording");
	return TK_READ_UNFINISHED;
}

static void import_clear(struct import *import)
{
	tk_namer_clear(&import->namer);
	tk_stacker_clear(&import->stacker);
	tk_perf_replay_clear(&import->replay);
	tk_archive_clear(&import->archive);
	tk_vec_clear(&import->live.modules);
	tk_map_clear(&import->metrics);
	sem_destroy(&import->has_work);
}

enum tk_read_result tk_import_perf_data(struct tk_profile *empty, struct tk_stream *stream,
                                        const struct tk_archive_places *places,
                                        bool keeps_arguments, struct tk_buffer *notes,
                                        struct tk_error *err)
{
	tk_auto(import_clear) struct import import = {
		.archive = { *places },
		.keeps_arguments = keeps_arguments,
		.live = { PTHREAD_MUTEX_INITIALIZER, empty },
		.stacker = { &import.live, .jit_files = tk_archive_jit_opener(&import.archive),
		             .tasks.are_long_gone = true },
		.namer = { &import.live, .kernel = { .program_fd = -1,
		                                     .load = load_kernel_symbols,
		                                     .context = &import } },
	};

	sem_init(&import.has_work, 0, 0);
	if (!tk_stacker_init(&import.stacker)) {
		tk_fail_memory(err);
		return TK_READ_FAILED;
	}
	if (!tk_perf_file_open(&import.replay.file, stream, err))
		return tk_read_result_after(stream, TK_READ_FAILED, err);
	stack_and_name(&import);
	describe(&import, empty, notes);
	return tk_read_result_after(stream, judge(&import, err), err);
}

/* Writing pprof. Each frame is a location of its own, and each sample has its ticks and its weight.
 */
#include "format/pprof.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/flat.h"
#include "profile/states.h"

/* Samples that differ only in time are one. */
struct group {
	uint32_t thread, step, labels, state;
};

struct sum {
	uint64_t ticks, weight;
};

struct writer {
	const struct tk_profile *profile;
	struct tk_flat flat;
	TK_TABLE(struct group) groups;
	TK_VEC(struct sum) sums; /* by group */
	struct tk_strings strings;
	struct tk_numbering frames, functions, binaries;
	struct tk_buffer whole, message, part;
};

static void writer_clear(struct writer *w)
{
	tk_flat_clear(&w->flat);
	tk_table_clear(&w->groups);
	tk_vec_clear(&w->sums);
	tk_strings_clear(&w->strings);
	tk_numbering_clear(&w->frames);
	tk_numbering_clear(&w->functions);
	tk_numbering_clear(&w->binaries);
	tk_buffer_clear(&w->whole);
	tk_buffer_clear(&w->message);
	tk_buffer_clear(&w->part);
}

static void put(struct tk_buffer *to, unsigned field, uint64_t number)
{
	tk_buffer_add_uleb(to, field << 3 | TK_WIRE_NUMBER);
	tk_buffer_add_uleb(to, number);
}

/* Empties `from`. */
static void put_bytes(struct tk_buffer *to, unsigned field, struct tk_buffer *from)
{
	tk_buffer_add_uleb(to, field << 3 | TK_WIRE_BYTES);
	tk_buffer_add_uleb(to, from->len);
	tk_buffer_add(to, from->data, from->len);
	to->failed |= from->failed;
	from->len = 0;
}

static void put_text(struct writer *w, struct tk_buffer *to, unsigned field, const char *text)
{
	uint32_t id = tk_strings_intern(&w->strings, text, strlen(text));

	to->failed |= *text && !id;
	put(to, field, id);
}

static void put_type(struct writer *w, unsigned field, const char *name, const char *unit)
{
	put_text(w, &w->message, TK_PPROF_TYPE_NAME, name);
	put_text(w, &w->message, TK_PPROF_TYPE_UNIT, unit);
	put_bytes(&w->whole, field, &w->message);
}

static void put_label(struct writer *w, const char *key, const char *text, uint64_t number)
{
	if (!*text && !number)
		return;
	put_text(w, &w->part, TK_PPROF_LABEL_KEY, key);
	if (*text)
		put_text(w, &w->part, TK_PPROF_LABEL_TEXT, text);
	else
		put(&w->part, TK_PPROF_LABEL_NUMBER, number);
	put_bytes(&w->message, TK_PPROF_SAMPLE_LABEL, &w->part);
}

static void put_labels(struct writer *w, uint32_t labels)
{
	const struct tk_profile *profile = w->profile;

	for (; labels; labels = profile->labels.at[labels].rest)
		put_label(w, tk_profile_text(profile, profile->labels.at[labels].key),
		          tk_profile_text(profile, profile->labels.at[labels].value), 0);
}

static void put_sample(struct writer *w, const struct group *group, const struct sum *sum)
{
	const struct tk_thread *thread = &w->profile->threads.at[group->thread];
	const struct tk_program *program = &w->profile->programs.at[thread->program];

	for (uint32_t step = group->step; step; step = w->flat.steps.at[step].caller)
		tk_buffer_add_uleb(&w->part, 1 + tk_number(&w->frames, w->flat.steps.at[step].frame));
	put_bytes(&w->message, TK_PPROF_SAMPLE_LOCATION, &w->part);
	put(&w->message, TK_PPROF_SAMPLE_VALUE, sum->ticks);
	put(&w->message, TK_PPROF_SAMPLE_VALUE, sum->weight);
	put_label(w, TK_PPROF_THREAD, tk_profile_text(w->profile, thread->name), 0);
	put_label(w, TK_PPROF_PID, "", program->pid);
	put_label(w, TK_PPROF_TID, "", thread->tid);
	if (tk_profile_mode(w->profile) != TK_MODE_CPU)
		put_label(w, TK_PPROF_STATE, tk_state_names[group->state - 1], 0);
	put_labels(w, program->labels);
	put_labels(w, group->labels);
	put_bytes(&w->whole, TK_PPROF_SAMPLE, &w->message);
}

static bool put_samples(struct writer *w)
{
	for (size_t i = 0; i < w->flat.samples.len; i++) {
		const struct tk_sample *sample = w->flat.samples.at[i].sample;
		struct group group = { sample->thread, w->flat.samples.at[i].step, sample->labels,
			                   1 + TK_MIN(sample->state, TK_STATE_BLOCKED) };
		uint32_t id = tk_table_intern(&w->groups, &group);

		if (!id || !tk_vec_resize(&w->sums, w->groups.len))
			return false;
		w->sums.at[id].ticks += sample->ticks;
		w->sums.at[id].weight += sample->weight;
	}
	for (size_t id = 1; id < w->groups.len; id++)
		put_sample(w, &w->groups.at[id], &w->sums.at[id]);
	return true;
}

/* A function there has one file, so it is numbered by the first frame with that name and file. */
static void put_location(struct writer *w, size_t number)
{
	uint32_t id = w->frames.ids.at[number];
	const struct tk_frame *frame = &w->profile->frames.at[id];
	const struct tk_function *function = &w->profile->functions.at[frame->function];

	put(&w->message, TK_PPROF_ID, number + 1);
	if (function->binary)
		put(&w->message, TK_PPROF_LOCATION_MAPPING, 1 + tk_number(&w->binaries, function->binary));
	put(&w->part, TK_PPROF_LINE_FUNCTION,
	    1 + tk_number_by(&w->functions, tk_map_pair(function->name, frame->file), id));
	put(&w->part, TK_PPROF_LINE_NUMBER, frame->line);
	put_bytes(&w->message, TK_PPROF_LOCATION_LINE, &w->part);
	put_bytes(&w->whole, TK_PPROF_LOCATION, &w->message);
}

static void put_tables(struct writer *w)
{
	const struct tk_profile *profile = w->profile;

	/* pprof takes the first mapping for the program. */
	for (uint32_t step = 1; step < w->flat.steps.len && !w->binaries.ids.len; step++) {
		uint32_t function = tk_flat_frame(&w->flat, step)->function;
		const char *path = tk_profile_function_path(profile, function);

		if (*path == '/' && !strstr(path, ".so"))
			tk_number(&w->binaries, profile->functions.at[function].binary);
	}
	for (size_t i = 0; i < w->frames.ids.len; i++)
		put_location(w, i);
	for (size_t i = 0; i < w->functions.ids.len; i++) {
		const struct tk_frame *frame = &profile->frames.at[w->functions.ids.at[i]];

		put(&w->message, TK_PPROF_ID, i + 1);
		put_text(w, &w->message, TK_PPROF_FUNCTION_NAME,
		         tk_profile_function_name(profile, frame->function));
		put_text(w, &w->message, TK_PPROF_FUNCTION_FILE, tk_profile_text(profile, frame->file));
		put_bytes(&w->whole, TK_PPROF_FUNCTION, &w->message);
	}
	for (size_t i = 0; i < w->binaries.ids.len; i++) {
		const struct tk_binary *binary = &profile->binaries.at[w->binaries.ids.at[i]];

		put(&w->message, TK_PPROF_ID, i + 1);
		put_text(w, &w->message, TK_PPROF_MAPPING_FILE, tk_profile_text(profile, binary->path));
		put_text(w, &w->message, TK_PPROF_MAPPING_BUILD_ID,
		         tk_profile_text(profile, binary->build_id));
		put(&w->message, TK_PPROF_MAPPING_HAS_FUNCTIONS, 1);
		put_bytes(&w->whole, TK_PPROF_MAPPING, &w->message);
	}
}

static void put_facts(struct writer *w, const struct tk_write_options *options)
{
	const struct tk_profile *profile = w->profile;
	const struct tk_metric *metric = tk_profile_metric(profile);
	const char *unit = tk_profile_text(profile, metric->unit);
	const char *name = tk_profile_measures_time(profile) ? tk_mode_names[tk_profile_mode(profile)]
	                                                     : tk_profile_text(profile, metric->name);
	uint64_t frequency_hz =
		tk_profile_measures_time(profile) ? tk_profile_fact_number(profile, TK_FACT_FREQUENCY) : 0;

	unit = strcmp(unit, TK_UNIT_EVENTS) == 0 ? "count" : unit;
	put_type(w, TK_PPROF_SAMPLE_TYPE, "samples", "count");
	put_type(w, TK_PPROF_SAMPLE_TYPE, name, unit);
	put_type(w, TK_PPROF_PERIOD_TYPE, name, unit);
	put(&w->whole, TK_PPROF_PERIOD,
	    frequency_hz ? TK_SECOND / frequency_hz : tk_profile_fact_number(profile, TK_FACT_PERIOD));
	put(&w->whole, TK_PPROF_TIME, tk_profile_fact_number(profile, TK_FACT_START_UNIX));
	put(&w->whole, TK_PPROF_DURATION, tk_profile_fact_number(profile, TK_FACT_DURATION));
	put_text(w, &w->whole, TK_PPROF_COMMENT, tk_format_title(profile, options));
}

static bool write_pprof(const struct tk_profile *profile, const struct tk_write_options *options,
                        FILE *out, struct tk_error *err)
{
	tk_auto(writer_clear) struct writer w = { profile };

	if (!tk_flat_build(&w.flat, profile, &options->view, err))
		return false;
	put_facts(&w, options);
	if (!put_samples(&w))
		return tk_fail_memory(err);
	put_tables(&w);
	for (uint32_t id = 0; id < tk_strings_count(&w.strings); id++) {
		tk_text_add_plain(&w.part, tk_strings_get(&w.strings, id));
		put_bytes(&w.whole, TK_PPROF_STRING, &w.part);
	}
	if (w.whole.failed || w.frames.failed || w.functions.failed || w.binaries.failed)
		return tk_fail_memory(err);
	fwrite(w.whole.data, 1, w.whole.len, out);
	return true;
}

const struct tk_format tk_format_pprof = {
	.name = "pprof",
	.extension = ".pprof",
	.other_extension = ".pb",
	.is_gzipped = true,
	.write = write_pprof,
	.recognises = tk_pprof_recognises,
	.read = tk_pprof_read,
};

/* Writing pprof. Each frame is a location of its own, and each sample has its ticks and its weight.
 */
#include "format/pprof.h"

#include "base/clock.h"
#include "base/text.h"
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
	const struct tk_flat *flat;
	const struct tk_pprof_part *wanted;
	TK_TABLE(struct group) groups;
	TK_VEC(struct sum) sums; /* by group */
	struct tk_strings strings;
	struct tk_numbering frames, functions, binaries;
	struct tk_buffer whole, message, part;
};

static void writer_clear(struct writer *w)
{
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

static void put_text(struct writer *w, struct tk_buffer *to, unsigned field, const char *text)
{
	uint32_t id = tk_strings_intern(&w->strings, text, strlen(text));

	to->failed |= *text && !id;
	tk_protobuf_put(to, field, id);
}

static void put_type(struct writer *w, unsigned field, const char *name, const char *unit)
{
	put_text(w, &w->message, TK_PPROF_TYPE_NAME, name);
	put_text(w, &w->message, TK_PPROF_TYPE_UNIT, unit);
	tk_protobuf_put_bytes(&w->whole, field, &w->message);
}

static void put_label(struct writer *w, const char *key, const char *text, uint64_t number)
{
	if (!*text && !number)
		return;
	put_text(w, &w->part, TK_PPROF_LABEL_KEY, key);
	if (*text)
		put_text(w, &w->part, TK_PPROF_LABEL_TEXT, text);
	else
		tk_protobuf_put(&w->part, TK_PPROF_LABEL_NUMBER, number);
	tk_protobuf_put_bytes(&w->message, TK_PPROF_SAMPLE_LABEL, &w->part);
}

static void put_labels(struct writer *w, uint32_t labels)
{
	const struct tk_profile *profile = w->profile;

	for (; labels; labels = profile->labels.at[labels].rest)
		put_label(w, tk_profile_text(profile, profile->labels.at[labels].key),
		          tk_profile_text(profile, profile->labels.at[labels].value), 0);
}

static void put_whereabouts(struct writer *w, const struct group *group)
{
	const struct tk_thread *thread = &w->profile->threads.at[group->thread];
	const struct tk_program *program = &w->profile->programs.at[thread->program];

	put_label(w, TK_PPROF_THREAD, tk_profile_text(w->profile, thread->name), 0);
	put_label(w, TK_PPROF_PID, "", program->pid);
	put_label(w, TK_PPROF_TID, "", thread->tid);
	if (tk_profile_mode(w->profile) != TK_MODE_CPU)
		put_label(w, TK_PPROF_STATE, tk_state_names[group->state - 1], 0);
	put_labels(w, program->labels);
	put_labels(w, group->labels);
}

static void put_sample(struct writer *w, const struct group *group, const struct sum *sum)
{
	for (uint32_t step = group->step; step; step = w->flat->steps.at[step].caller)
		tk_buffer_add_uleb(&w->part, 1 + tk_number(&w->frames, w->flat->steps.at[step].frame));
	tk_protobuf_put_bytes(&w->message, TK_PPROF_SAMPLE_LOCATION, &w->part);
	tk_protobuf_put(&w->message, TK_PPROF_SAMPLE_VALUE, sum->ticks);
	tk_protobuf_put(&w->message, TK_PPROF_SAMPLE_VALUE, sum->weight);
	if (w->wanted->has_labels)
		put_whereabouts(w, group);
	tk_protobuf_put_bytes(&w->whole, TK_PPROF_SAMPLE, &w->message);
}

static bool put_samples(struct writer *w)
{
	for (size_t i = w->wanted->first; i < w->wanted->end; i++) {
		const struct tk_sample *sample = w->flat->samples.at[i].sample;
		struct group group = { sample->thread, w->flat->samples.at[i].step, sample->labels,
			                   1 + TK_MIN(sample->state, TK_STATE_BLOCKED) };

		if (!w->wanted->has_labels)
			group = (struct group){ .step = group.step, .state = 1 };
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

	tk_protobuf_put(&w->message, TK_PPROF_ID, number + 1);
	if (function->binary)
		tk_protobuf_put(&w->message, TK_PPROF_LOCATION_MAPPING,
		                1 + tk_number(&w->binaries, function->binary));
	tk_protobuf_put(&w->part, TK_PPROF_LINE_FUNCTION,
	                1 + tk_number_by(&w->functions, tk_map_pair(function->name, frame->file), id));
	tk_protobuf_put(&w->part, TK_PPROF_LINE_NUMBER, frame->line);
	tk_protobuf_put_bytes(&w->message, TK_PPROF_LOCATION_LINE, &w->part);
	tk_protobuf_put_bytes(&w->whole, TK_PPROF_LOCATION, &w->message);
}

static void put_tables(struct writer *w)
{
	const struct tk_profile *profile = w->profile;

	/* pprof takes the first mapping for the program. */
	for (uint32_t step = 1;
	     w->wanted->has_labels && step < w->flat->steps.len && !w->binaries.ids.len; step++) {
		uint32_t function = tk_flat_frame(w->flat, step)->function;
		const char *path = tk_profile_function_path(profile, function);

		if (*path == '/' && !strstr(path, ".so"))
			tk_number(&w->binaries, profile->functions.at[function].binary);
	}
	for (size_t i = 0; i < w->frames.ids.len; i++)
		put_location(w, i);
	for (size_t i = 0; i < w->functions.ids.len; i++) {
		const struct tk_frame *frame = &profile->frames.at[w->functions.ids.at[i]];

		tk_protobuf_put(&w->message, TK_PPROF_ID, i + 1);
		put_text(w, &w->message, TK_PPROF_FUNCTION_NAME,
		         tk_profile_function_name(profile, frame->function));
		put_text(w, &w->message, TK_PPROF_FUNCTION_FILE, tk_profile_text(profile, frame->file));
		tk_protobuf_put_bytes(&w->whole, TK_PPROF_FUNCTION, &w->message);
	}
	for (size_t i = 0; i < w->binaries.ids.len; i++) {
		const struct tk_binary *binary = &profile->binaries.at[w->binaries.ids.at[i]];

		tk_protobuf_put(&w->message, TK_PPROF_ID, i + 1);
		put_text(w, &w->message, TK_PPROF_MAPPING_FILE, tk_profile_text(profile, binary->path));
		put_text(w, &w->message, TK_PPROF_MAPPING_BUILD_ID,
		         tk_profile_text(profile, binary->build_id));
		tk_protobuf_put(&w->message, TK_PPROF_MAPPING_HAS_FUNCTIONS, 1);
		tk_protobuf_put_bytes(&w->whole, TK_PPROF_MAPPING, &w->message);
	}
}

struct tk_pprof_type tk_pprof_type_of(const struct tk_profile *profile)
{
	const struct tk_metric *metric = tk_profile_metric(profile);
	const char *unit = tk_profile_text(profile, metric->unit);
	bool is_time = tk_profile_measures_time(profile);
	uint64_t frequency_hz = is_time ? tk_profile_fact_number(profile, TK_FACT_FREQUENCY) : 0;

	return (struct tk_pprof_type){
		is_time ? tk_mode_names[tk_profile_mode(profile)] : tk_profile_text(profile, metric->name),
		strcmp(unit, TK_UNIT_EVENTS) == 0 ? "count" : unit,
		frequency_hz ? TK_SECOND / frequency_hz : tk_profile_fact_number(profile, TK_FACT_PERIOD),
	};
}

static void put_facts(struct writer *w)
{
	struct tk_pprof_type type = tk_pprof_type_of(w->profile);

	put_type(w, TK_PPROF_SAMPLE_TYPE, "samples", "count");
	put_type(w, TK_PPROF_SAMPLE_TYPE, type.name, type.unit);
	put_type(w, TK_PPROF_PERIOD_TYPE, type.name, type.unit);
	tk_protobuf_put(&w->whole, TK_PPROF_PERIOD, type.period);
	tk_protobuf_put(&w->whole, TK_PPROF_TIME, w->wanted->start_unix_ns);
	tk_protobuf_put(&w->whole, TK_PPROF_DURATION, w->wanted->duration_ns);
	if (w->wanted->comment)
		put_text(w, &w->whole, TK_PPROF_COMMENT, w->wanted->comment);
}

void tk_pprof_encode(const struct tk_pprof_part *part, struct tk_buffer *out)
{
	tk_auto(writer_clear) struct writer w = { part->flat->lens.profile, part->flat, part };

	put_facts(&w);
	w.whole.failed |= !put_samples(&w);
	put_tables(&w);
	for (uint32_t id = 0; id < tk_strings_count(&w.strings); id++) {
		tk_text_add_plain(&w.part, tk_strings_get(&w.strings, id));
		tk_protobuf_put_bytes(&w.whole, TK_PPROF_STRING, &w.part);
	}
	tk_buffer_add(out, w.whole.data, w.whole.len);
	out->failed |= w.whole.failed || w.frames.failed || w.functions.failed || w.binaries.failed;
}

static bool write_pprof(const struct tk_profile *profile, const struct tk_write_options *options,
                        FILE *out, struct tk_error *err)
{
	tk_auto(tk_flat_clear) struct tk_flat flat = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_flat_build(&flat, profile, &options->view, err))
		return false;
	struct tk_pprof_part all = {
		&flat,
		.end = flat.samples.len,
		.start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX),
		.duration_ns = tk_profile_fact_number(profile, TK_FACT_DURATION),
		.has_labels = true,
		.comment = tk_format_title(profile, options),
	};
	tk_pprof_encode(&all, &bytes);
	if (bytes.failed)
		return tk_fail_memory(err);
	fwrite(bytes.data, 1, bytes.len, out);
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

/* Writing pprof. Each frame is a location of its own, and each metric a sample type. */
#include "format/pprof.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/perf_names.h"
#include "profile/heap.h"
#include "profile/states.h"

/* Samples that differ only in time are one. */
struct group {
	uint32_t thread, step, labels;
	uint32_t state; /* plus 1, or NO_STATE */
};

#define NO_STATE (TK_STATE_COUNT + 1)

struct sum {
	uint64_t ticks, weight;
};

struct writer {
	const struct tk_profile *profile;
	const struct tk_flat *flat;
	const struct tk_pprof_part *wanted;
	TK_TABLE(struct group) groups;
	TK_VEC(struct sum) sums; /* by group, and then by the place of the metric */
	tk_ids places;           /* of the metrics in the list, plus 1, by their ids */
	TK_VEC(bool) has_ticks;  /* by place: whether its ticks have a sample type */
	struct tk_strings strings;
	struct tk_numbering frames, functions, binaries;
	struct tk_buffer whole, message, part;
};

static void writer_clear(struct writer *w)
{
	tk_table_clear(&w->groups);
	tk_vec_clear(&w->sums);
	tk_vec_clear(&w->places);
	tk_vec_clear(&w->has_ticks);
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
	if (group->state != NO_STATE)
		put_label(w, TK_PPROF_STATE, tk_state_names[group->state - 1], 0);
	put_labels(w, program->labels);
	put_labels(w, group->labels);
}

static void put_sample(struct writer *w, const struct group *group, const struct sum *sums)
{
	for (uint32_t step = group->step; step; step = tk_flat_caller(w->flat, step))
		tk_buffer_add_uleb(&w->part, 1 + tk_number(&w->frames, tk_flat_frame_id(w->flat, step)));
	tk_protobuf_put_bytes(&w->message, TK_PPROF_SAMPLE_LOCATION, &w->part);
	for (size_t i = 0; i < w->wanted->metric_count; i++) {
		if (w->has_ticks.at[i])
			tk_buffer_add_uleb(&w->part, sums[i].ticks);
		tk_buffer_add_uleb(&w->part, sums[i].weight);
	}
	tk_protobuf_put_bytes(&w->message, TK_PPROF_SAMPLE_VALUE, &w->part);
	if (w->wanted->has_labels)
		put_whereabouts(w, group);
	tk_protobuf_put_bytes(&w->whole, TK_PPROF_SAMPLE, &w->message);
}

static bool sum_samples(struct writer *w)
{
	size_t count = w->wanted->metric_count;

	if (!tk_vec_resize(&w->places, w->profile->metrics.len))
		return false;
	for (uint32_t i = 0; i < count; i++)
		w->places.at[w->wanted->metrics[i]] = i + 1;
	for (size_t i = w->wanted->first; i < w->wanted->end; i++) {
		const struct tk_sample *sample = w->flat->samples.at[i].sample;
		struct group group = { .step = w->flat->samples.at[i].step, .state = NO_STATE };

		if (!w->places.at[sample->metric])
			continue;
		if (w->wanted->has_labels) {
			group.thread = sample->thread;
			group.labels = sample->labels;
			if (tk_metric_mode(&w->profile->metrics.at[sample->metric]) != TK_MODE_CPU)
				group.state = 1 + TK_MIN(sample->state, TK_STATE_BLOCKED);
		}
		uint32_t id = tk_table_intern(&w->groups, &group);
		if (!id || (id * count >= w->sums.len && !tk_vec_resize(&w->sums, w->groups.len * count)))
			return false;
		struct sum *sum = &w->sums.at[id * count + w->places.at[sample->metric] - 1];
		sum->ticks += sample->ticks;
		sum->weight += sample->weight;
	}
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
	     w->wanted->has_labels && step < tk_flat_step_count(w->flat) && !w->binaries.ids.len;
	     step++) {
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

static bool is_clock(const struct tk_profile *profile, uint32_t metric)
{
	const struct tk_metric *row = &profile->metrics.at[metric];

	return tk_metric_is_time(profile, row) &&
	       tk_perf_event_is_time(tk_profile_text(profile, row->name));
}

/* NULL unless it is one of the four of a heap profile. */
static const char *heap_type_of(const struct tk_profile *profile, uint32_t metric)
{
	static const char *const names[][2] = {
		{ TK_METRIC_ALLOC, "alloc" TK_PPROF_SPACE },
		{ TK_METRIC_LIVE, "inuse" TK_PPROF_SPACE },
		{ TK_METRIC_ALLOC_OBJECTS, "alloc" TK_PPROF_OBJECTS },
		{ TK_METRIC_LIVE_OBJECTS, "inuse" TK_PPROF_OBJECTS },
	};

	for (size_t i = 0; i < TK_COUNT(names) && tk_metric_is_of_heap(profile, metric); i++) {
		if (strcmp(tk_profile_text(profile, profile->metrics.at[metric].name), names[i][0]) == 0)
			return names[i][1];
	}
	return NULL;
}

/* pprof's users know a clock by its mode's name, which only one type can have. */
struct tk_pprof_type tk_pprof_type_of(const struct tk_profile *profile, uint32_t metric)
{
	const struct tk_metric *row = &profile->metrics.at[metric];
	const char *unit = tk_profile_text(profile, row->unit);
	const char *mode = tk_mode_names[tk_metric_mode(row)];
	uint64_t frequency_hz = tk_metric_is_time(profile, row) ? row->frequency_hz : 0;
	bool goes_by_mode = is_clock(profile, metric) && !tk_profile_find_metric(profile, mode);

	if (heap_type_of(profile, metric))
		return (struct tk_pprof_type){
			heap_type_of(profile, metric), row->kind == TK_METRIC_COUNT ? "count" : unit,
			profile->metrics.at[tk_profile_find_metric(profile, TK_METRIC_ALLOC)].period, true
		};
	for (uint32_t id = 1; goes_by_mode && id < metric; id++)
		goes_by_mode = !is_clock(profile, id) || profile->metrics.at[id].kind != row->kind;
	return (struct tk_pprof_type){
		goes_by_mode ? mode : tk_profile_text(profile, row->name),
		strcmp(unit, TK_UNIT_EVENTS) == 0 ? "count" : unit,
		frequency_hz ? TK_SECOND / frequency_hz : row->period,
	};
}

/* Ticks are left out where the reader finds them without: in a heap profile, from its period, and
 * for a further metric that counts one for each. */
static bool needs_ticks(const struct writer *w, size_t place)
{
	size_t count = w->wanted->metric_count;
	struct tk_pprof_type first = tk_pprof_type_of(w->profile, w->wanted->metrics[0]);
	struct tk_pprof_type type = tk_pprof_type_of(w->profile, w->wanted->metrics[place]);
	bool differ = !place || strcmp(type.unit, "count") != 0;

	/* The weights of folded stacks are their ticks, and two types cannot share a name. */
	if ((first.is_of_heap && type.is_of_heap) || strcmp(type.name, TK_METRIC_SAMPLES) == 0)
		return false;
	if (count > 1 && first.period && strcmp(first.unit, TK_UNIT_BYTES) == 0 &&
	    (strcmp(type.unit, TK_UNIT_BYTES) == 0 ? type.period == first.period
	                                           : tk_ends_with(type.name, TK_PPROF_OBJECTS)))
		return false;
	for (size_t i = place; !differ && i < w->sums.len; i += count)
		differ = w->sums.at[i].ticks != w->sums.at[i].weight;
	return differ;
}

static void put_types(struct writer *w)
{
	for (size_t i = 0; i < w->wanted->metric_count; i++) {
		tk_auto(tk_buffer_clear) struct tk_buffer ticks = { 0 };
		struct tk_pprof_type type = tk_pprof_type_of(w->profile, w->wanted->metrics[i]);

		tk_buffer_printf(&ticks, "%s%s" TK_METRIC_SAMPLES, i ? type.name : "", i ? "_" : "");
		if ((w->has_ticks.at[i] = needs_ticks(w, i)))
			put_type(w, TK_PPROF_SAMPLE_TYPE, tk_buffer_string(&ticks), "count");
		put_type(w, TK_PPROF_SAMPLE_TYPE, type.name, type.unit);
	}
}

static void put_facts(struct writer *w)
{
	struct tk_pprof_type type = tk_pprof_type_of(w->profile, w->wanted->metrics[0]);

	put_types(w);
	if (w->wanted->metric_count > 1)
		put_text(w, &w->whole, TK_PPROF_DEFAULT_TYPE, type.name);
	type = tk_pprof_period_type(type);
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

	if (!sum_samples(&w) || !tk_vec_resize(&w.has_ticks, part->metric_count)) {
		out->failed = true;
		return;
	}
	put_facts(&w);
	for (size_t id = 1; id < w.groups.len; id++)
		put_sample(&w, &w.groups.at[id], &w.sums.at[id * part->metric_count]);
	put_tables(&w);
	for (uint32_t id = 0; id < tk_strings_count(&w.strings); id++) {
		tk_text_add_plain(&w.part, tk_strings_get(&w.strings, id));
		tk_protobuf_put_bytes(&w.whole, TK_PPROF_STRING, &w.part);
	}
	tk_buffer_add(out, w.whole.data, w.whole.len);
	out->failed |= w.whole.failed || w.frames.failed || w.functions.failed || w.binaries.failed;
}

/* Of memory it keeps the four types that pprof knows, even empty ones, and the view's own. */
static bool choose_metrics(const struct tk_profile *profile, const struct tk_view *view,
                           tk_ids *metrics)
{
	size_t kept = 1;

	if (!tk_view_metrics(profile, view, metrics))
		return false;
	for (size_t i = 1; i < metrics->len; i++) {
		if (!tk_metric_is_of_heap(profile, metrics->at[i]))
			metrics->at[kept++] = metrics->at[i];
	}
	metrics->len = kept;
	for (uint32_t id = 1; id < profile->metrics.len && !view->hides_other_metrics; id++) {
		if (id != metrics->at[0] && heap_type_of(profile, id) && !tk_vec_push(metrics, id))
			return false;
	}
	return true;
}

static bool write_pprof(const struct tk_profile *profile, const struct tk_write_options *options,
                        FILE *out, struct tk_error *err)
{
	tk_auto(tk_flat_clear) struct tk_flat flat = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };

	if (!choose_metrics(profile, &options->view, &metrics))
		return tk_fail_memory(err);
	if (!tk_flat_build_all(&flat, profile, &options->view, err))
		return false;
	struct tk_pprof_part all = {
		&flat,
		.end = flat.samples.len,
		.start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX),
		.duration_ns = tk_profile_fact_number(profile, TK_FACT_DURATION),
		.metrics = metrics.at,
		.metric_count = metrics.len,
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
	.holds_several_metrics = true,
	.write = write_pprof,
	.recognises = tk_pprof_recognises,
	.read = tk_pprof_read,
};

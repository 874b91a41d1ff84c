/* The Firefox Profiler's processed format, at version 49. Its loader upgrades old versions, and
 * refuses any that is newer than itself. At this one each thread has tables of its own. */
#include "base/clock.h"
#include "format/format.h"
#include "format/json.h"
#include "profile/flat.h"

/* What the tracks of one metric share. */
struct tracks {
	struct tk_flat flat;
	/* By step, its number in the track plus 1. Steps can be too many for a map, so this serves each
	 * track in turn, and is left zeroed. */
	uint32_t *step_numbers;
	size_t next_sample;
	TK_VEC(uint64_t) markers; /* each as its thread and its id, in that order */
	size_t next_marker;
	bool is_further; /* than the view's own metric */
};

static void tracks_clear(struct tracks *tracks)
{
	tk_flat_clear(&tracks->flat);
	free(tracks->step_numbers);
	tk_vec_clear(&tracks->markers);
}

static bool prepare_tracks(struct tracks *tracks, const struct tk_profile *profile,
                           const struct tk_view *view)
{
	if (!tk_flat_build(&tracks->flat, profile, view, NULL))
		return false;
	for (uint32_t id = 1; !tracks->is_further && id < profile->markers.len; id++) {
		if (!tk_vec_push(&tracks->markers, tk_map_pair(profile->markers.at[id].thread, id)))
			return false;
	}
	tracks->step_numbers = calloc(tk_flat_step_count(&tracks->flat), sizeof(uint32_t));
	return tracks->step_numbers && tk_vec_sort_by_key(&tracks->markers);
}

/* One track's. */
struct tables {
	const struct tk_flat *flat;
	const struct tk_profile *profile;
	FILE *out;
	uint32_t *step_numbers;
	tk_ids steps; /* by number */
	struct tk_numbering frames, functions, binaries, strings;
	tk_ids pending;
	tk_ids function_files; /* by number */
	bool failed;
};

static void tables_clear(struct tables *t)
{
	for (size_t i = 0; i < t->steps.len; i++)
		t->step_numbers[t->steps.at[i]] = 0;
	tk_vec_clear(&t->steps);
	tk_numbering_clear(&t->frames);
	tk_numbering_clear(&t->functions);
	tk_numbering_clear(&t->binaries);
	tk_numbering_clear(&t->strings);
	tk_vec_clear(&t->pending);
	tk_vec_clear(&t->function_files);
}

#define WRITE_SAME(t, key, count, text) \
	do { \
		fputc(',', (t)->out); \
		TK_JSON_LIST((t)->out, key, 0, count, fputs_unlocked(text, (t)->out)); \
	} while (0)

/* For numbers of which -1 is null. */
#define WRITE_OPTIONAL(t, key, first, end, ...) \
	do { \
		fputc(',', (t)->out); \
		TK_JSON_LIST((t)->out, key, first, end, write_optional((t)->out, __VA_ARGS__)); \
	} while (0)

static void write_optional(FILE *out, int64_t number)
{
	if (number < 0)
		fputs_unlocked("null", out);
	else
		tk_json_number(out, number);
}

static void write_time(FILE *out, uint64_t time_ns)
{
	fprintf(out, "%.3f", (double)time_ns / (double)TK_MS);
}

/* A caller must get its number before its callees do. */
static int64_t number_step(struct tables *t, uint32_t step)
{
	for (uint32_t at = step; at && !t->step_numbers[at]; at = tk_flat_caller(t->flat, at))
		t->failed |= !tk_vec_push(&t->pending, at);
	while (t->pending.len) {
		uint32_t next = t->pending.at[--t->pending.len];

		if (tk_vec_push(&t->steps, next))
			t->step_numbers[next] = (uint32_t)t->steps.len;
		else
			t->failed = true;
	}
	return (int64_t)t->step_numbers[step] - 1;
}

static unsigned category_of(const struct tables *t, const struct tk_frame *frame)
{
	return 1 + tk_lens_category(&t->flat->lens, frame->function);
}

static void write_samples(struct tables *t, size_t first, size_t end)
{
	const struct tk_flat_sample *samples = t->flat->samples.at;
	const char *unit = tk_lens_unit(&t->flat->lens);
	bool is_time = strcmp(unit, TK_UNIT_TIME) == 0;

	fprintf(t->out, ",\"samples\":{\"length\":%zu,\"weightType\":\"%s\",", end - first,
	        is_time                 ? "tracing-ms"
	        : strcmp(unit, "bytes") ? "samples"
	                                : unit);
	TK_JSON_LIST(t->out, "time", first, end, write_time(t->out, samples[i].sample->time_ns));
	WRITE_OPTIONAL(t, "stack", first, end, number_step(t, samples[i].step));
	fputc(',', t->out);
	TK_JSON_LIST(t->out, "weight", first, end,
	             is_time ? write_time(t->out, samples[i].value)
	                     : tk_json_number(t->out, (int64_t)samples[i].value));
	fputc('}', t->out);
}

static void write_stacks(struct tables *t)
{
	const uint32_t *ids = t->steps.at;
	size_t count = t->steps.len;

	fprintf(t->out, ",\"stackTable\":{\"length\":%zu", count);
	WRITE_OPTIONAL(t, "prefix", 0, count, number_step(t, tk_flat_caller(t->flat, ids[i])));
	TK_JSON_NUMBERS(t->out, "frame", 0, count,
	                tk_number(&t->frames, tk_flat_frame_id(t->flat, ids[i])));
	TK_JSON_NUMBERS(t->out, "category", 0, count, category_of(t, tk_flat_frame(t->flat, ids[i])));
	WRITE_SAME(t, "subcategory", count, "0");
	fputc('}', t->out);
}

static uint32_t number_function(struct tables *t, const struct tk_frame *frame)
{
	uint32_t number = tk_number_function(&t->functions, t->profile, frame->function);

	if (number == t->function_files.len)
		t->functions.failed |= !tk_vec_push(&t->function_files, frame->file);
	return number;
}

static unsigned inline_depth(const struct tk_profile *profile, const struct tk_frame *frame)
{
	unsigned depth = 0;

	for (; frame->inlined_into; depth++)
		frame = &profile->frames.at[frame->inlined_into];
	return depth;
}

/* It asks a server for source only where a frame has an address in a library. Any will do. */
static void write_frames(struct tables *t)
{
	const struct tk_frame *rows = t->profile->frames.at;
	const uint32_t *ids = t->frames.ids.at;
	size_t count = t->frames.ids.len;

	fprintf(t->out, ",\"frameTable\":{\"length\":%zu", count);
	TK_JSON_NUMBERS(t->out, "func", 0, count, number_function(t, &rows[ids[i]]));
	TK_JSON_NUMBERS(t->out, "category", 0, count, category_of(t, &rows[ids[i]]));
	TK_JSON_NUMBERS(t->out, "inlineDepth", 0, count, inline_depth(t->profile, &rows[ids[i]]));
	TK_JSON_NUMBERS(
		t->out, "address", 0, count,
		rows[ids[i]].line && t->profile->functions.at[rows[ids[i]].function].binary ? 0 : -1);
	WRITE_OPTIONAL(t, "line", 0, count, (int64_t)rows[ids[i]].line ?: -1);
	WRITE_SAME(t, "subcategory", count, "0");
	WRITE_SAME(t, "innerWindowID", count, "0");
	WRITE_SAME(t, "nativeSymbol", count, "null");
	WRITE_SAME(t, "implementation", count, "null");
	WRITE_SAME(t, "column", count, "null");
	fputc('}', t->out);
}

static void write_functions(struct tables *t)
{
	const struct tk_function *rows = t->profile->functions.at;
	const uint32_t *ids = t->functions.ids.at;
	const uint32_t *files = t->function_files.at;
	size_t count = t->function_files.len;

	fprintf(t->out, ",\"funcTable\":{\"length\":%zu,", count);
	TK_JSON_LIST(t->out, "isJS", 0, count,
	             fputs(tk_profile_is_managed(t->profile, ids[i]) ? "true" : "false", t->out));
	TK_JSON_NUMBERS(t->out, "name", 0, count, tk_number(&t->strings, rows[ids[i]].name));
	TK_JSON_NUMBERS(t->out, "resource", 0, count,
	                rows[ids[i]].binary ? (int64_t)tk_number(&t->binaries, rows[ids[i]].binary)
	                                    : -1);
	WRITE_OPTIONAL(t, "fileName", 0, count,
	               files[i] ? (int64_t)tk_number(&t->strings, files[i]) : -1);
	WRITE_SAME(t, "relevantForJS", count, "false");
	WRITE_SAME(t, "lineNumber", count, "null");
	WRITE_SAME(t, "columnNumber", count, "null");
	count = t->binaries.ids.len;
	fprintf(t->out, "},\"resourceTable\":{\"length\":%zu", count);
	TK_JSON_NUMBERS(t->out, "lib", 0, count, t->binaries.ids.at[i] - 1);
	TK_JSON_NUMBERS(t->out, "name", 0, count,
	                tk_number(&t->strings, t->profile->binaries.at[t->binaries.ids.at[i]].path));
	WRITE_SAME(t, "host", count, "null");
	WRITE_SAME(t, "type", count, "1");
	fputc('}', t->out);
}

static void write_marker_data(const struct tables *t, const struct tk_marker *marker)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	fputs("{\"type\":\"Text\"", t->out);
	tk_json_text(t->out, "name", tk_format_labels(t->profile, marker->labels, &text));
	fputc('}', t->out);
}

static void write_markers(struct tables *t, struct tracks *tracks, uint32_t thread)
{
	const struct tk_marker *rows = t->profile->markers.at;

	for (size_t end = tk_vec_rank(&tracks->markers, tk_map_pair(thread, UINT32_MAX));
	     tracks->next_marker < end; tracks->next_marker++) {
		uint32_t id = (uint32_t)tracks->markers.at[tracks->next_marker];

		t->failed |= rows[id].thread == thread && !tk_vec_push(&t->pending, id);
	}
	const uint32_t *ids = t->pending.at;
	size_t count = t->pending.len;
	fprintf(t->out, ",\"markers\":{\"length\":%zu,", count);
	TK_JSON_LIST(t->out, "startTime", 0, count, write_time(t->out, rows[ids[i]].time_ns));
	fputc(',', t->out);
	TK_JSON_LIST(t->out, "endTime", 0, count,
	             write_time(t->out, rows[ids[i]].time_ns + rows[ids[i]].duration_ns));
	fputc(',', t->out);
	TK_JSON_LIST(t->out, "data", 0, count, write_marker_data(t, &rows[ids[i]]));
	TK_JSON_NUMBERS(t->out, "name", 0, count, tk_number(&t->strings, rows[ids[i]].name));
	TK_JSON_NUMBERS(t->out, "phase", 0, count, rows[ids[i]].duration_ns != 0);
	TK_JSON_NUMBERS(t->out, "category", 0, count, 1 + TK_CATEGORY_MARKER);
	fputc('}', t->out);
	t->pending.len = 0;
}

/* A track has one weight, so each further metric gets tracks of its own, which are named for it. A
 * thread also has a row for each name that it has had. Each track needs an id of its own. */
static bool write_thread(struct tracks *tracks, uint32_t id, struct tk_map *tids, FILE *out)
{
	const struct tk_flat *flat = &tracks->flat;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	const struct tk_profile *profile = flat->lens.profile;
	tk_auto(tables_clear) struct tables t = { flat, profile, out, tracks->step_numbers };
	const struct tk_thread *thread = &profile->threads.at[id];
	const struct tk_program *program = &profile->programs.at[thread->program];
	size_t first = tracks->next_sample;

	tracks->next_sample = tk_flat_thread_end(flat, first, id);
	fprintf(out, "{\"pid\":\"%u\",\"isMainThread\":%s,\"tid\":\"%u", program->pid,
	        thread->tid == program->pid && !tk_map_get(tids, thread->tid) ? "true" : "false",
	        thread->tid);
	if (tk_map_get(tids, thread->tid))
		fprintf(out, ".%u", id);
	tk_buffer_add_string(&name, tk_profile_text(profile, thread->name));
	if (tracks->is_further) {
		fprintf(out, "-%u", flat->lens.view.metric);
		tk_buffer_printf(&name, ", %s",
		                 tk_profile_text(profile, tk_lens_metric(&flat->lens)->name));
	}
	fputs("\",\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
	      "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],\"nativeSymbols\":{"
	      "\"length\":0,"
	      "\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]}",
	      out);
	tk_json_text(out, "name", tk_buffer_string(&name));
	tk_json_text(out, "processName", tk_profile_text(profile, program->name));
	write_samples(&t, first, tracks->next_sample);
	write_stacks(&t);
	write_frames(&t);
	write_functions(&t);
	write_markers(&t, tracks, id);
	fputc(',', out);
	TK_JSON_LIST(out, "stringArray", 0, t.strings.ids.len,
	             tk_text_write_json(out, tk_profile_text(profile, t.strings.ids.at[i])));
	fputc('}', out);
	return tk_map_put(tids, thread->tid, 1) &&
	       !(t.failed || t.frames.failed || t.functions.failed || t.binaries.failed ||
	         t.strings.failed);
}

static void write_library(const struct tk_profile *profile, const struct tk_binary *binary,
                          FILE *out)
{
	const char *path = tk_profile_text(profile, binary->path);

	fputs("{\"arch\":\"\",\"breakpadId\":\"000000000000000000000000000000000\"", out);
	tk_json_text(out, "name", tk_basename(path));
	tk_json_text(out, "debugName", tk_basename(path));
	tk_json_text(out, "path", path);
	tk_json_text(out, "debugPath", path);
	tk_json_text(out, "codeId", tk_profile_text(profile, binary->build_id));
	fputc('}', out);
}

static void write_meta(const struct tk_lens *lens, const struct tk_write_options *options,
                       FILE *out)
{
	const struct tk_profile *profile = lens->profile;
	static const char *const colours[1 + TK_CATEGORY_COUNT] = {
		"grey", "green", "orange", "green",   "blue",   "lightblue",
		"red",  "brown", "yellow", "magenta", "purple", "darkgrey",
	};

	fprintf(out,
	        "{\"meta\":{\"version\":24,\"preprocessedProfileVersion\":49,\"symbolicated\":true,"
	        "\"processType\":0,"
	        "\"stackwalk\":1,\"doesNotUseFrameImplementation\":true,\"sourceCodeIsNotOnSearchfox\":"
	        "true,"
	        "\"interval\":%.6f,\"startTime\":",
	        1000.0 / (double)(tk_lens_metric(lens)->frequency_hz ?: 1000));
	write_time(out, tk_profile_fact_number(profile, TK_FACT_START_UNIX));
	tk_json_text(out, "product", tk_format_title(profile, options));
	fputs(",\"markerSchema\":[{\"name\":\"Text\",\"tableLabel\":\"{marker.data.name}\","
	      "\"chartLabel\":\"{marker.data.name}\","
	      "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
	      "\"data\":[{\"key\":\"name\",\"label\":\"Details\",\"format\":\"string\",\"searchable\":"
	      "true}]}],",
	      out);
	TK_JSON_LIST(out, "categories", 0, TK_COUNT(colours),
	             fprintf(out, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
	                     i ? tk_category_names[i - 1] : "Other", colours[i]));
	fputs("},\"pages\":[],\"counters\":[],", out);
}

static bool write_further_metric(const struct tk_profile *profile, struct tk_view view,
                                 uint32_t metric, struct tk_map *tids, FILE *out)
{
	tk_auto(tracks_clear) struct tracks tracks = { .is_further = true };

	view.metric = metric;
	bool ok = prepare_tracks(&tracks, profile, &view);
	while (ok && tracks.next_sample < tracks.flat.samples.len) {
		fputc(',', out);
		ok = write_thread(&tracks, (uint32_t)tracks.flat.samples.at[tracks.next_sample].key, tids,
		                  out);
	}
	return ok;
}

static bool write_firefox(const struct tk_profile *profile, const struct tk_write_options *options,
                          FILE *out, struct tk_error *err)
{
	tk_auto(tracks_clear) struct tracks tracks = { 0 };
	tk_auto(tk_map_clear) struct tk_map tids = { 0 };
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };
	const struct tk_flat *flat = &tracks.flat;
	bool ok = true;

	if (!tk_view_metrics(profile, &options->view, &metrics) ||
	    !prepare_tracks(&tracks, profile, &options->view))
		return tk_fail_memory(err);
	bool has_no_thread =
		profile->threads.len < 2 || (flat->samples.len && !flat->samples.at[0].key);
	write_meta(&flat->lens, options, out);
	TK_JSON_LIST(out, "libs", 1, profile->binaries.len,
	             write_library(profile, &profile->binaries.at[i], out));
	fputs(",\"threads\":[", out);
	for (uint32_t id = !has_no_thread; ok && id < profile->threads.len; id++) {
		fputs(id > !has_no_thread ? "," : "", out);
		ok = write_thread(&tracks, id, &tids, out);
	}
	for (size_t i = 1; ok && i < metrics.len; i++)
		ok = write_further_metric(profile, options->view, metrics.at[i], &tids, out);
	fputs("]}\n", out);
	return ok || tk_fail_memory(err);
}

const struct tk_format tk_format_firefox = {
	.name = "firefox",
	.extension = ".json",
	.holds_several_metrics = true,
	.write = write_firefox,
};

/* The viewer, as one page that needs no network. The profile goes in as gzipped JSON in base64, so
 * no name is ever parsed as HTML. viewer/html/profile.js describes that JSON. */
#include <inttypes.h>

#include "base/codec.h"
#include "draw/palette.h"
#include "format/format.h"
#include "format/json.h"
#include "profile/flat.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/waits.h"
#include "report/changes.h"
#include "report/summary.h"

#define CONTEXT_LINES 5
#define LONGEST_LINE 300
#define MOST_SOURCE_BYTES (4 * TK_MIB)
#define NS_A_MICROSECOND 1000
#define HEAP_PARTS 600
/* A bit of a frame's `how`, above those of WAYS in viewer/html/profile.js. */
#define IN_PLUMBING 16

extern const char tk_embedded_viewer[];

struct page {
	const struct tk_profile *profile;
	const struct tk_write_options *options;
	struct tk_lens lens; /* of the event that the page opens with */
	int64_t duration_us; /* 0 if the samples have no times */
	struct tk_numbering frames;
	struct tk_numbering functions;
	struct tk_numbering files;
	struct tk_numbering labels;
	size_t source_bytes;
	struct tk_embedded embedded;
	struct tk_buffer json;
};

static void page_clear(struct page *page)
{
	tk_numbering_clear(&page->frames);
	tk_numbering_clear(&page->functions);
	tk_numbering_clear(&page->files);
	tk_numbering_clear(&page->labels);
	tk_buffer_clear(&page->json);
}

static const struct tk_frame *frame_at(const struct page *page, size_t number)
{
	return &page->profile->frames.at[page->frames.ids.at[number]];
}

static uint32_t number_function(struct page *page, uint32_t function)
{
	if (page->options->diff)
		return tk_number_by(&page->functions, page->profile->functions.at[function].name, function);
	return tk_number_function(&page->functions, page->profile, function);
}

static void write_stacks(struct page *page, const struct tk_flat *flat, FILE *out)
{
	const struct tk_step *steps = flat->steps.at;

	fputs(",\"stacks\":{", out);
	TK_JSON_LIST(out, "caller", 0, flat->steps.len,
	             tk_json_number(out, (int64_t)(i - steps[i].caller)));
	TK_JSON_NUMBERS(out, "frame", 0, flat->steps.len, tk_number(&page->frames, steps[i].frame));
	fputc('}', out);
}

/* Plumbing is told apart only beside a runtime's own frames. */
static bool is_plumbing(const struct page *page, uint32_t function)
{
	return page->lens.has_managed_frames && tk_profile_is_plumbing(page->profile, function);
}

static unsigned how_it_ran(const struct page *page, const struct tk_frame *frame)
{
	const struct tk_frame *outermost = frame;

	while (outermost->inlined_into)
		outermost = &page->profile->frames.at[outermost->inlined_into];
	return (frame->inlined_into != 0) |
	       (frame->tier && frame->tier <= TK_TIER_OPTIMISED ? 1U << frame->tier : 0) |
	       (frame->inlined_into && is_plumbing(page, outermost->function) ? IN_PLUMBING : 0);
}

static void write_frames(struct page *page, FILE *out)
{
	size_t count = page->frames.ids.len;

	fputs(",\"frames\":{", out);
	TK_JSON_LIST(out, "func", 0, count,
	             tk_json_number(out, number_function(page, frame_at(page, i)->function)));
	TK_JSON_NUMBERS(out, "file", 0, count, tk_number(&page->files, frame_at(page, i)->file));
	TK_JSON_NUMBERS(out, "line", 0, count, frame_at(page, i)->line);
	TK_JSON_NUMBERS(out, "how", 0, count, how_it_ran(page, frame_at(page, i)));
	fputc('}', out);
}

static void write_function(const struct page *page, uint32_t function, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	bool is_gem = tk_profile_origin(profile, function) == TK_ORIGIN_GEM;

	fprintf(out, "{\"kind\":\"%s\"", tk_hue_name(tk_lens_category(&page->lens, function)));
	tk_json_text(out, "name", tk_profile_function_name(profile, function));
	tk_json_text(out, "place",
	             is_gem ? tk_profile_package(profile, function)
	                    : tk_profile_function_path(profile, function));
	fputs(is_plumbing(page, function) ? ",\"plumbing\":true}" : "}", out);
}

static void write_lines(struct page *page, uint32_t file, const struct tk_source_text *source,
                        FILE *out)
{
	tk_auto_free bool *is_near = calloc(source->lines.len + 1, sizeof(bool));
	const char *before = "";

	for (size_t i = 0; is_near && i < page->frames.ids.len; i++) {
		size_t line = frame_at(page, i)->file == file ? frame_at(page, i)->line : 0;

		for (size_t near = line - TK_MIN(line, CONTEXT_LINES);
		     line && near <= TK_MIN(line + CONTEXT_LINES, source->lines.len); near++)
			is_near[near] = true;
	}
	fprintf(out, ",\"changed\":%s,\"lines\":{", source->has_changed ? "true" : "false");
	for (size_t line = 1; is_near && line <= source->lines.len; line++) {
		if (!is_near[line])
			continue;
		fprintf(out, "%s\"%zu\":\"", before, line);
		tk_text_write_prefix(out, source->lines.at[line - 1], LONGEST_LINE, TK_ESCAPE_JSON);
		fputc('"', out);
		page->source_bytes += strnlen(source->lines.at[line - 1], LONGEST_LINE);
		before = ",";
	}
	fputc('}', out);
}

static void embed(struct page *page, uint32_t file, struct tk_source_text *source, FILE *out)
{
	page->embedded.withheld_files += !source->may_be_shared;
	if (!source->may_be_shared || !tk_source_split(source))
		return;
	write_lines(page, file, source, out);
	page->embedded.files++;
	page->embedded.readers = tk_readers_meet(page->embedded.readers, source->readers);
}

static void write_file(struct page *page, uint32_t file, FILE *out)
{
	tk_auto(tk_source_clear) struct tk_source_text source = { 0 };
	const char *path = tk_profile_text(page->profile, file);

	fputs("{\"path\":", out);
	tk_text_write_json(out, path);
	if (!page->options->diff && page->source_bytes < MOST_SOURCE_BYTES &&
	    tk_source_read(&source, &page->options->sources, page->profile, path))
		embed(page, file, &source, out);
	fputc('}', out);
}

static void write_thread(const struct page *page, uint32_t id, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_thread *thread = &profile->threads.at[id];
	const struct tk_program *program = &profile->programs.at[thread->program];
	const char *container = tk_profile_text(
		profile, tk_profile_find_label(profile, program->labels, TK_LABEL_CONTAINER));

	fprintf(out, "{\"pid\":%u,\"tid\":%u,\"isBefore\":%s,\"name\":\"", program->pid, thread->tid,
	        page->options->diff && id < page->options->diff->first_after_thread ? "true" : "false");
	if (*container && tk_profile_fact_number(profile, TK_FACT_ALL_PROCESSES)) {
		tk_text_write(out, container, TK_ESCAPE_JSON);
		fputs(": ", out);
	}
	tk_text_write(out, tk_profile_text(profile, thread->name), TK_ESCAPE_JSON);
	fputs("\"}", out);
}

static int64_t time_of(const struct tk_flat *flat, size_t sample)
{
	return (int64_t)(flat->samples.at[sample].sample->time_ns / NS_A_MICROSECOND);
}

static void extend_duration(struct page *page, const struct tk_flat *flat)
{
	uint64_t stated_ns = tk_profile_fact_number(page->profile, TK_FACT_DURATION);
	int64_t last = 0;

	for (size_t i = 0; i < flat->samples.len; i++)
		last = TK_MAX(last, time_of(flat, i));
	int64_t end = TK_MAX(last + 1, (int64_t)(stated_ns / NS_A_MICROSECOND));
	if (last && !page->options->diff)
		page->duration_us = TK_MAX(page->duration_us, end);
}

static void write_samples(struct page *page, const struct tk_flat *flat, FILE *out)
{
	const struct tk_flat_sample *samples = flat->samples.at;
	size_t count = flat->samples.len;
	size_t end = 0;
	bool has_labels = false;
	bool has_wakers = false;

	TK_JSON_NUMBERS(out, "ends", 0, page->profile->threads.len,
	                end = tk_flat_thread_end(flat, end, (uint32_t)i));
	fputs(",\"samples\":{", out);
	TK_JSON_LIST(out, "time", 0, count,
	             tk_json_number(out, time_of(flat, i) - (i ? time_of(flat, i - 1) : 0)));
	TK_JSON_NUMBERS(out, "span", 0, count, samples[i].sample->duration_ns / NS_A_MICROSECOND);
	TK_JSON_NUMBERS(out, "stack", 0, count, samples[i].step);
	TK_JSON_NUMBERS(out, "value", 0, count, samples[i].value);
	TK_JSON_NUMBERS(out, "reason", 0, count, tk_sample_reason(page->profile, samples[i].sample));
	for (size_t i = 0; page->profile->labels.len > 1 && i < count; i++) {
		has_labels |= samples[i].sample->labels != 0;
		has_wakers |= samples[i].waker_step != 0;
	}
	if (has_wakers)
		TK_JSON_NUMBERS(out, "waker", 0, count, samples[i].waker_step);
	if (has_labels)
		TK_JSON_NUMBERS(out, "labels", 0, count,
		                tk_number(&page->labels, samples[i].sample->labels));
	fputc('}', out);
}

static bool write_event(struct page *page, uint32_t metric, FILE *out, struct tk_error *err)
{
	const struct tk_profile *profile = page->profile;
	tk_auto(tk_flat_clear) struct tk_flat flat = { 0 };
	tk_auto_free char *summary = NULL;
	struct tk_view view = page->lens.view;

	view.metric = metric;
	view.by_waker = true;
	if (!page->options->diff && !(summary = tk_summary_brief_json(profile, &view, err)))
		return false;
	if (!tk_flat_build(&flat, profile, &view, err))
		return false;
	fprintf(out, "{\"summary\":%s,\"independentSamples\":%" PRIu64, summary ?: "null",
	        tk_lens_independent_samples(&flat.lens));
	tk_json_text(out, "name", tk_profile_text(profile, profile->metrics.at[metric].name));
	tk_json_text(out, "what", tk_metric_what(profile, &profile->metrics.at[metric]));
	tk_json_text(out, "unit", tk_lens_unit(&flat.lens));
	fprintf(out, ",\"isOfHeap\":%s", tk_metric_is_of_heap(profile, metric) ? "true" : "false");
	write_stacks(page, &flat, out);
	write_samples(page, &flat, out);
	fputc('}', out);
	extend_duration(page, &flat);
	return true;
}

/* A comparison is of one event. */
static bool write_events(struct page *page, FILE *out, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };

	if (!tk_view_metrics(page->profile, &page->lens.view, &metrics))
		return tk_fail_memory(err);
	fputs(",\"events\":[", out);
	for (size_t i = 0; i < (page->options->diff ? 1 : metrics.len); i++) {
		fputs(i ? "," : "", out);
		if (!write_event(page, metrics.at[i], out, err))
			return false;
	}
	fprintf(out, "],\"duration\":%" PRId64, page->duration_us);
	return true;
}

static void write_labels(const struct tk_profile *profile, uint32_t labels, FILE *out)
{
	fputc('[', out);
	for (; labels; labels = profile->labels.at[labels].rest) {
		const struct tk_label *label = &profile->labels.at[labels];

		fputc('"', out);
		tk_text_write(out, tk_profile_text(profile, label->key), TK_ESCAPE_JSON);
		fputc('=', out);
		tk_text_write(out, tk_profile_text(profile, label->value), TK_ESCAPE_JSON);
		fputs(label->rest ? "\"," : "\"", out);
	}
	fputc(']', out);
}

static void write_marker(const struct tk_profile *profile, const struct tk_marker *marker,
                         FILE *out)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	fprintf(out, "{\"thread\":%u,\"time\":%" PRIu64 ",\"span\":%" PRIu64, marker->thread,
	        marker->time_ns / NS_A_MICROSECOND, marker->duration_ns / NS_A_MICROSECOND);
	fprintf(out, ",\"shade\":%u", tk_shade_of(tk_profile_text(profile, marker->name)));
	tk_json_text(out, "name", tk_profile_text(profile, marker->name));
	tk_json_text(out, "text", tk_format_labels(profile, marker->labels, &text));
	fputc('}', out);
}

static bool write_heap(const struct page *page, FILE *out)
{
	tk_auto(tk_vec_clear) tk_heap_levels levels = { 0 };
	uint64_t most[HEAP_PARTS];
	uint64_t held = 0;
	size_t next = 0;

	if (page->duration_us && !tk_heap_over_time(page->profile, &levels))
		return false;
	for (size_t part = 0; part < HEAP_PARTS; part++) {
		double end_ns =
			(double)page->duration_us * NS_A_MICROSECOND * (double)(part + 1) / HEAP_PARTS;

		for (most[part] = held; next < levels.len && (double)levels.at[next].time_ns < end_ns;
		     next++) {
			held = levels.at[next].bytes;
			most[part] = TK_MAX(most[part], held);
		}
	}
	TK_JSON_NUMBERS(out, "heap", 0, levels.len ? HEAP_PARTS : 0, most[i]);
	return true;
}

static bool write_data(struct page *page, FILE *out, struct tk_error *err)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_write_options *options = page->options;

	fprintf(out, "{\"showsPlumbing\":%s,\"diff\":", options->view.frames ? "true" : "false");
	if (options->diff)
		tk_diff_print_json(options->diff, SIZE_MAX, out);
	else
		fputs("null", out);
	tk_json_text(out, "title", tk_format_title(profile, options));
	fputs(",\"palette\":", out);
	tk_palette_write_json(out);
	if (!write_events(page, out, err))
		return false;
	if (!write_heap(page, out))
		return tk_fail_memory(err);
	write_frames(page, out);
	fputc(',', out);
	TK_JSON_LIST(out, "labels", 0, page->labels.ids.len,
	             write_labels(profile, page->labels.ids.at[i], out));
	fputc(',', out);
	TK_JSON_LIST(out, "functions", 0, page->functions.ids.len,
	             write_function(page, page->functions.ids.at[i], out));
	TK_JSON_NUMBERS(out, "shades", 0, page->functions.ids.len,
	                tk_shade_of(tk_profile_function_name(profile, page->functions.ids.at[i])));
	fputc(',', out);
	TK_JSON_LIST(out, "files", 0, page->files.ids.len,
	             write_file(page, page->files.ids.at[i], out));
	fputc(',', out);
	TK_JSON_LIST(out, "threads", 0, profile->threads.len, write_thread(page, (uint32_t)i, out));
	fputc(',', out);
	TK_JSON_LIST(out, "markers", 1, profile->markers.len,
	             write_marker(profile, &profile->markers.at[i], out));
	fputc('}', out);
	return true;
}

static void write_base64(FILE *out, const struct tk_buffer *bytes)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < bytes->len; at += 3) {
		size_t len = TK_MIN(bytes->len - at, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (i < len ? bytes->data[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			fputc_unlocked(i <= len ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

void tk_html_write_head(FILE *out, const char *sources)
{
	fprintf(out,
	        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
	        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src '%s'; "
	        "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
	        "<meta name=\"viewport\" content=\"width=device-width\">\n"
	        "<link rel=\"icon\" href=\"data:,\">\n",
	        sources);
}

static bool write_html(const struct tk_profile *profile, const struct tk_write_options *options,
                       FILE *out, struct tk_error *err)
{
	tk_auto(page_clear) struct page page = { profile, options };
	tk_auto(tk_buffer_clear) struct tk_buffer packed = { 0 };
	struct tk_view view = options->view;

	/* The reader can switch the plumbing on. */
	view.frames = view.frames ?: TK_FRAMES_ALL;
	page.lens = tk_lens_of(profile, &view);
	tk_number(&page.labels, 0); /* so that 0 stands for none */
	FILE *memory = tk_buffer_open(&page.json);
	if (memory && !write_data(&page, memory, err)) {
		tk_buffer_close(memory);
		return false;
	}
	if (!tk_buffer_close(memory) || page.frames.failed || page.functions.failed ||
	    page.files.failed || page.labels.failed ||
	    !tk_codec_gzip.compress(page.json.data, page.json.len, &packed))
		return tk_fail_memory(err);
	if (options->embedded)
		*options->embedded = page.embedded;
	tk_html_write_head(out, "none");
	fputs("<title>", out);
	tk_text_write_prefix(out, tk_format_title(profile, options), LONGEST_LINE, TK_ESCAPE_XML);
	fputs(" · takibi</title>\n<script id=\"data\" type=\"text/plain\">", out);
	write_base64(out, &packed);
	fprintf(out, "</script>\n%s", tk_embedded_viewer);
	return true;
}

const struct tk_format tk_format_html = {
	.name = "html",
	.extension = ".html",
	.holds_several_metrics = true,
	.shows_comparison = true,
	.compares_only_functions = true,
	.opens_in_browser = true,
	.embeds_sources = true,
	.write = write_html,
};

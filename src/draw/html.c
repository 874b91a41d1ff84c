/* The viewer, as one page that needs no network. The profile goes in as gzipped JSON in base64, so
 * no name is ever parsed as HTML. viewer/html/profile.js describes that JSON. */
#include <inttypes.h>

#include "base/codec.h"
#include "draw/palette.h"
#include "format/format.h"
#include "format/json.h"
#include "profile/flat.h"
#include "profile/labels.h"
#include "profile/states.h"

#define CONTEXT_LINES 5
#define LONGEST_LINE 300
#define MOST_SOURCE_BYTES (4 * TK_MIB)
#define NS_A_MICROSECOND 1000

extern const char tk_embedded_viewer[];

struct page {
	const struct tk_profile *profile;
	const struct tk_write_options *options;
	struct tk_flat flat;
	struct tk_numbering frames;
	struct tk_numbering functions;
	struct tk_numbering files;
	size_t source_bytes;
	struct tk_embedded embedded;
	struct tk_buffer json;
};

static void page_clear(struct page *page)
{
	tk_flat_clear(&page->flat);
	tk_numbering_clear(&page->frames);
	tk_numbering_clear(&page->functions);
	tk_numbering_clear(&page->files);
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

static void write_stacks(struct page *page, FILE *out)
{
	const struct tk_step *steps = page->flat.steps.at;

	fputs(",\"stacks\":{", out);
	TK_JSON_LIST(out, "caller", 0, page->flat.steps.len,
	             tk_json_number(out, (int64_t)(i - steps[i].caller)));
	TK_JSON_NUMBERS(out, "frame", 0, page->flat.steps.len,
	                tk_number(&page->frames, steps[i].frame));
	fputc('}', out);
}

static unsigned how_it_ran(const struct tk_frame *frame)
{
	return (frame->inlined_into != 0) |
	       (frame->tier && frame->tier <= TK_TIER_OPTIMISED ? 1U << frame->tier : 0);
}

static void write_frames(struct page *page, FILE *out)
{
	size_t count = page->frames.ids.len;

	fputs(",\"frames\":{", out);
	TK_JSON_LIST(out, "func", 0, count,
	             tk_json_number(out, number_function(page, frame_at(page, i)->function)));
	TK_JSON_NUMBERS(out, "file", 0, count, tk_number(&page->files, frame_at(page, i)->file));
	TK_JSON_NUMBERS(out, "line", 0, count, frame_at(page, i)->line);
	TK_JSON_NUMBERS(out, "how", 0, count, how_it_ran(frame_at(page, i)));
	fputc('}', out);
}

static void write_function(const struct page *page, uint32_t function, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	bool is_gem = tk_profile_origin(profile, function) == TK_ORIGIN_GEM;

	fprintf(out, "{\"kind\":\"%s\",\"shade\":%u",
	        tk_hue_name(tk_lens_category(&page->flat.lens, function)),
	        tk_shade_of(tk_profile_function_name(profile, function)));
	tk_json_text(out, "name", tk_profile_function_name(profile, function));
	tk_json_text(out, "place",
	             is_gem ? tk_profile_package(profile, function)
	                    : tk_profile_function_path(profile, function));
	fputs(page->flat.lens.has_managed_frames && tk_profile_is_plumbing(profile, function)
	          ? ",\"plumbing\":true}"
	          : "}",
	      out);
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

static void write_thread(const struct page *page, uint32_t id, size_t *next_sample, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_thread *thread = &profile->threads.at[id];
	const struct tk_program *program = &profile->programs.at[thread->program];
	const char *container = tk_profile_text(
		profile, tk_profile_find_label(profile, program->labels, TK_LABEL_CONTAINER));
	size_t first = *next_sample;

	*next_sample = tk_flat_thread_end(&page->flat, first, id);
	fprintf(out, "{\"pid\":%u,\"tid\":%u,\"count\":%zu,\"isBefore\":%s,\"name\":\"", program->pid,
	        thread->tid, *next_sample - first,
	        page->options->diff && id < page->options->diff->first_after_thread ? "true" : "false");
	if (*container && tk_profile_fact_number(profile, TK_FACT_ALL_PROCESSES)) {
		tk_text_write(out, container, TK_ESCAPE_JSON);
		fputs(": ", out);
	}
	tk_text_write(out, tk_profile_text(profile, thread->name), TK_ESCAPE_JSON);
	fputs("\"}", out);
}

static int64_t time_of(const struct page *page, size_t sample)
{
	return (int64_t)(page->flat.samples.at[sample].sample->time_ns / NS_A_MICROSECOND);
}

static void write_samples(const struct page *page, FILE *out)
{
	const struct tk_flat_sample *samples = page->flat.samples.at;
	size_t count = page->flat.samples.len;
	int64_t end =
		(int64_t)(tk_profile_fact_number(page->profile, TK_FACT_DURATION) / NS_A_MICROSECOND);

	for (size_t i = 0; i < count; i++)
		end = TK_MAX(end, time_of(page, i) + (time_of(page, i) > 0));
	bool has_times =
		!page->options->diff && count && (time_of(page, 0) || time_of(page, count - 1));
	fprintf(out, ",\"duration\":%" PRId64 ",\"samples\":{", has_times ? end : 0);
	TK_JSON_LIST(out, "time", 0, count,
	             tk_json_number(out, time_of(page, i) - (i ? time_of(page, i - 1) : 0)));
	TK_JSON_NUMBERS(out, "span", 0, count, samples[i].sample->duration_ns / NS_A_MICROSECOND);
	TK_JSON_NUMBERS(out, "stack", 0, count, samples[i].step);
	TK_JSON_NUMBERS(out, "value", 0, count, samples[i].value);
	TK_JSON_NUMBERS(out, "state", 0, count, TK_MIN(samples[i].sample->state, TK_STATE_BLOCKED));
	fputc('}', out);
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

static void write_data(struct page *page, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_write_options *options = page->options;
	const char *json = options->summary_json ?: "null";
	size_t next_sample = 0;

	fprintf(out, "{\"summary\":%s,\"diff\":%s,\"showsPlumbing\":%s", options->diff ? "null" : json,
	        options->diff ? json : "null", options->view.frames ? "true" : "false");
	tk_json_text(out, "title", tk_format_title(profile, options));
	tk_json_text(out, "what", tk_metric_what(profile, tk_lens_metric(&page->flat.lens)));
	tk_json_text(out, "unit", tk_lens_unit(&page->flat.lens));
	fputs(",\"palette\":", out);
	tk_palette_write_json(out);
	write_stacks(page, out);
	write_frames(page, out);
	write_samples(page, out);
	fputc(',', out);
	TK_JSON_LIST(out, "functions", 0, page->functions.ids.len,
	             write_function(page, page->functions.ids.at[i], out));
	fputc(',', out);
	TK_JSON_LIST(out, "files", 0, page->files.ids.len,
	             write_file(page, page->files.ids.at[i], out));
	fputc(',', out);
	TK_JSON_LIST(out, "threads", 0, profile->threads.len,
	             write_thread(page, (uint32_t)i, &next_sample, out));
	fputc(',', out);
	TK_JSON_LIST(out, "markers", 1, profile->markers.len,
	             write_marker(profile, &profile->markers.at[i], out));
	fputc('}', out);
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
	if (!tk_flat_build(&page.flat, profile, &view, err))
		return false;
	FILE *memory = tk_buffer_open(&page.json);
	if (memory)
		write_data(&page, memory);
	if (!tk_buffer_close(memory) || page.frames.failed || page.functions.failed ||
	    page.files.failed || !tk_codec_gzip.compress(page.json.data, page.json.len, &packed))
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
	.embeds_summary = true,
	.embeds_sources = true,
	.write = write_html,
};

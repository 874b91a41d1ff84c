/* The viewer, as one page that needs no network. The profile goes in as gzipped JSON in base64, so
 * no name is ever parsed as HTML. viewer/html/profile.js describes that JSON. */
#include <inttypes.h>

#include "draw/page.h"
#include "draw/palette.h"
#include "format/gzip_parts.h"
#include "profile/describe.h"
#include "profile/labels.h"
#include "report/changes.h"
#include "report/growth.h"

#define NS_A_MICROSECOND 1000
#define MOST_GROWING 2
/* A bit of a frame's `how`, above those of WAYS in viewer/html/profile.js. */
#define IN_PLUMBING 16

extern const char tk_embedded_viewer[];

static void page_clear(struct tk_page *page)
{
	tk_numbering_clear(&page->frames);
	tk_numbering_clear(&page->functions);
	tk_numbering_clear(&page->files);
	tk_numbering_clear(&page->labels);
	tk_map_clear(&page->instructions);
}

static const struct tk_frame *frame_at(const struct tk_page *page, size_t number)
{
	return &page->profile->frames.at[page->frames.ids.at[number]];
}

/* A comparison's binaries differ, so its functions go by what they are called. The first frame of
 * each stands for it. */
static uint32_t number_function(struct tk_page *page, uint32_t frame)
{
	const struct tk_profile *profile = page->profile;
	uint32_t function = profile->frames.at[frame].function;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	if (!page->options->diff || !function)
		return tk_number_by(&page->functions, tk_same_function(profile, function), frame);
	tk_add_frame_name(&name, profile, frame, false);
	return tk_number_by(&page->functions, tk_hash_bytes(name.data, name.len), frame);
}

/* Plumbing is told apart only beside a runtime's own frames. */
static bool is_plumbing(const struct tk_page *page, uint32_t function)
{
	return page->lens.has_managed_frames && tk_profile_is_plumbing(page->profile, function);
}

static unsigned how_it_ran(const struct tk_page *page, const struct tk_frame *frame)
{
	const struct tk_frame *outermost = frame;

	while (outermost->inlined_into)
		outermost = &page->profile->frames.at[outermost->inlined_into];
	return (frame->inlined_into != 0) |
	       (frame->tier && frame->tier <= TK_TIER_OPTIMISED ? 1U << frame->tier : 0) |
	       (frame->inlined_into && is_plumbing(page, outermost->function) ? IN_PLUMBING : 0);
}

static void write_frames(struct tk_page *page, FILE *out)
{
	size_t count = page->frames.ids.len;

	fputs(",\"frames\":{", out);
	TK_JSON_LIST(out, "func", 0, count,
	             tk_json_number(out, number_function(page, page->frames.ids.at[i])));
	TK_JSON_NUMBERS(out, "file", 0, count, tk_number(&page->files, frame_at(page, i)->file));
	TK_JSON_NUMBERS(out, "line", 0, count, frame_at(page, i)->line);
	TK_JSON_NUMBERS(out, "how", 0, count, how_it_ran(page, frame_at(page, i)));
	fputc('}', out);
}

static uint32_t function_at(const struct tk_page *page, size_t number)
{
	return page->profile->frames.at[page->functions.ids.at[number]].function;
}

static void write_function(const struct tk_page *page, size_t number, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	uint32_t function = function_at(page, number);
	enum tk_origin origin = tk_profile_origin(profile, function);
	const char *texts[][2] = {
		{ "binary", tk_profile_function_path(profile, function) },
		{ "package", origin == TK_ORIGIN_STANDARD_LIBRARY ? "the standard library"
		                                                  : tk_profile_package(profile, function) },
		{ "localFile", tk_profile_text(profile, profile->functions.at[function].local_file) },
	};

	tk_add_frame_name(&name, profile, page->functions.ids.at[number], false);
	fprintf(out, "{\"kind\":\"%s\"", tk_hue_name(tk_lens_category(&page->lens, function)));
	tk_json_text(out, "name", tk_buffer_string(&name));
	if (strcmp(tk_buffer_string(&name), tk_function_full_name(profile, function)) != 0)
		tk_json_text(out, "full", tk_function_full_name(profile, function));
	for (size_t i = 0; i < TK_COUNT(texts); i++) {
		if (*texts[i][1])
			tk_json_text(out, texts[i][0], texts[i][1]);
	}
	if (profile->functions.at[function].flags & TK_FUNCTION_UNNAMED)
		fputs(",\"isUnnamed\":true", out);
	fputs(is_plumbing(page, function) ? ",\"plumbing\":true}" : "}", out);
}

static void write_thread(struct tk_page *page, uint32_t id, FILE *out)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_thread *thread = &profile->threads.at[id];
	const struct tk_program *program = &profile->programs.at[thread->program];
	const char *container = tk_profile_text(
		profile, tk_profile_find_label(profile, program->labels, TK_LABEL_CONTAINER));

	fprintf(out, "{\"pid\":%u,\"tid\":%u,\"labels\":%u", program->pid, thread->tid,
	        tk_number(&page->labels, program->labels));
	tk_json_text(out, "process", tk_profile_text(profile, program->name));
	fputs(",\"name\":\"", out);
	if (*container && tk_profile_fact_number(profile, TK_FACT_ALL_PROCESSES)) {
		tk_text_write(out, container, TK_ESCAPE_JSON);
		fputs(": ", out);
	}
	tk_text_write(out, tk_profile_text(profile, thread->name), TK_ESCAPE_JSON);
	fputs("\"}", out);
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
	bool is_plain = !profile->labels.at[marker->labels].rest &&
	                tk_profile_find_label(profile, marker->labels, TK_LABEL_DETAIL);

	fprintf(out, "{\"thread\":%u,\"time\":%" PRIu64 ",\"span\":%" PRIu64, marker->thread,
	        marker->time_ns / NS_A_MICROSECOND, marker->duration_ns / NS_A_MICROSECOND);
	fprintf(out, ",\"shade\":%u", tk_shade_of(tk_profile_text(profile, marker->name)));
	tk_json_text(out, "name", tk_profile_text(profile, marker->name));
	tk_format_labels(profile, marker->labels, &text);
	tk_json_text(out, "text",
	             tk_buffer_string(&text) + (is_plain ? strlen(TK_LABEL_DETAIL "=") : 0));
	fputc('}', out);
}

/* The choices that the page opens with, as viewer/html/state.js names them. */
static void write_opening(const struct tk_view *view, FILE *out)
{
	static const char *const splits[] = { "", "name", "process", "thread", "" };
	const char *label = view->by_label ?: view->by_container ? TK_LABEL_CONTAINER : NULL;

	fprintf(out, ",\"opening\":{\"lines\":\"%s\",\"wakers\":\"%s\",\"group\":\"%s",
	        view->lines ? "1" : "", view->by_waker ? "1" : "",
	        label ? "label:" : splits[view->split]);
	tk_text_write(out, label ?: "", TK_ESCAPE_JSON);
	fputs("\"}", out);
}

static bool write_growing(struct tk_page *page, FILE *out, struct tk_error *err)
{
	tk_auto(tk_growth_clear) struct tk_growth growth = { 0 };
	size_t count = 0;

	if (!page->options->diff && page->profile->blocks.len > 1 &&
	    !tk_growth_build(&growth, page->profile, err))
		return false;
	fputs(",\"growing\":[", out);
	for (size_t i = 0; i < TK_MIN(growth.sites.len, MOST_GROWING); i++) {
		const struct tk_memory_site *site = &growth.sites.at[i];
		const struct tk_place *place = &growth.places.list.at[site->place];
		uint64_t number = tk_map_get(&page->functions.numbers, place->functions[0]);

		if (site->trend == TK_TREND_GROWING && number)
			fprintf(out,
			        "%s{\"func\":%" PRIu64 ",\"line\":%u,\"bytes\":%" PRIu64
			        ",\"bytesASecond\":%" PRIu64 "}",
			        count++ ? "," : "", number - 1, place->line, site->live, site->bytes_a_second);
	}
	fputc(']', out);
	return true;
}

static void write_diff(const struct tk_diff *diff, FILE *out)
{
	if (!diff) {
		fputs("null", out);
		return;
	}
	fputs("{\"verdict\":\"", out);
	tk_diff_print_verdict(diff, out);
	fprintf(out,
	        "\",\"isExact\":%s,\"isAbsolute\":%s,\"isBySecond\":%s,\"runs\":[%zu,%zu],"
	        "\"extents\":[%.9g,%.9g],\"culprits\":%zu,\"blames\":[",
	        diff->is_exact ? "true" : "false", diff->is_absolute ? "true" : "false",
	        diff->is_by_second ? "true" : "false", diff->run_counts[0], diff->run_counts[1],
	        diff->extents[0], diff->extents[1], diff->culprit_count);
	for (size_t i = 0, count = 0; i < diff->changes.len; i++) {
		if (!diff->changes.at[i].blame)
			continue;
		fprintf(out, "%s{\"percent\":%.3f", count++ ? "," : "", diff->changes.at[i].blame);
		tk_json_text(out, "name", diff->changes.at[i].function->short_name);
		fputc('}', out);
	}
	fputs("]}", out);
}

static bool write_data(struct tk_page *page, FILE *out, struct tk_error *err)
{
	const struct tk_profile *profile = page->profile;
	const struct tk_write_options *options = page->options;

	fprintf(out, "{\"showsPlumbing\":%s,\"diff\":", options->view.frames ? "true" : "false");
	write_diff(options->diff, out);
	write_opening(&options->view, out);
	tk_json_text(out, "title", tk_format_title(profile, options));
	tk_json_text(out, "notice", options->notice ?: "");
	fputs(",\"palette\":", out);
	tk_palette_write_json(out);
	if (!tk_page_write_instructions(page, out))
		return tk_fail_memory(err);
	if (!tk_page_write_events(page, out, err))
		return false;
	write_frames(page, out);
	if (!write_growing(page, out, err))
		return false;
	fputc(',', out);
	TK_JSON_LIST(out, "threads", 0, profile->threads.len, write_thread(page, (uint32_t)i, out));
	fputc(',', out);
	TK_JSON_LIST(out, "labels", 0, page->labels.ids.len,
	             write_labels(profile, page->labels.ids.at[i], out));
	fputc(',', out);
	TK_JSON_LIST(out, "functions", 0, page->functions.ids.len, write_function(page, i, out));
	TK_JSON_NUMBERS(out, "shades", 0, page->functions.ids.len,
	                tk_shade_of(tk_profile_function_name(profile, function_at(page, i))));
	tk_page_write_files(page, out);
	fputc(',', out);
	TK_JSON_LIST(out, "markers", 1, profile->markers.len,
	             write_marker(profile, &profile->markers.at[i], out));
	fputc('}', out);
	return true;
}

/* With commas between the parts. */
static void write_base64(FILE *out, const struct tk_buffer *bytes, size_t index)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	fputs(index ? "," : "", out);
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
	tk_auto(page_clear) struct tk_page page = { profile, options };
	struct tk_gzip_parts parts = { TK_GZIP_PART_SIZE, write_base64, out };
	struct tk_view view = options->view;

	/* The reader can switch the plumbing on. */
	view.frames = view.frames ?: TK_FRAMES_ALL;
	page.lens = tk_lens_of(profile, &view);
	/* So that 0 stands for none. */
	tk_number(&page.labels, 0);
	tk_number(&page.frames, 0);
	tk_html_write_head(out, "none");
	fputs("<title>", out);
	tk_text_write_prefix(out, tk_format_title(profile, options), TK_PAGE_LONGEST_LINE,
	                     TK_ESCAPE_XML);
	fputs(" · takibi</title>\n<script id=\"data\" type=\"text/plain\">", out);
	FILE *json = tk_gzip_parts_open(&parts);
	if (json && !write_data(&page, json, err)) {
		tk_buffer_close(json);
		return false;
	}
	if (!tk_buffer_close(json) || page.frames.failed || page.functions.failed ||
	    page.files.failed || page.labels.failed)
		return tk_fail_memory(err);
	if (options->embedded)
		*options->embedded = page.embedded;
	fprintf(out, "</script>\n%s", tk_embedded_viewer);
	return true;
}

const struct tk_format tk_format_html = {
	.name = "html",
	.extension = ".html",
	.holds_several_metrics = true,
	.shows_comparison = true,
	.opens_in_browser = true,
	.embeds_sources = true,
	.write = write_html,
};

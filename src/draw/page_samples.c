/* The samples of a page, event by event. */
#include <inttypes.h>

#include "draw/page.h"
#include "profile/flat.h"
#include "profile/heap.h"
#include "profile/waits.h"
#include "report/summary.h"

#define NS_A_MICROSECOND 1000
#define HEAP_PARTS 600

/* Writes a column of the samples, unless all of it is the usual number. */
#define WRITE_COLUMN(out, key, count, usual, ...) \
	do { \
		size_t alike = 0; \
		for (size_t i = 0; i < (count) && (__VA_ARGS__) == (usual); i++) \
			alike++; \
		if (alike < (count)) \
			TK_JSON_NUMBERS(out, key, 0, count, __VA_ARGS__); \
	} while (0)

/* The caller of most steps is the one before, so only the first of each chain has its written. */
static void write_stacks(struct tk_page *page, const struct tk_flat *flat, FILE *out)
{
	size_t count = tk_flat_step_count(flat);

	fputs(",\"stacks\":{\"chains\":[", out);
	for (uint32_t step = 1, last = 0; step < count; step++) {
		if (tk_flat_caller(flat, step) == step - 1)
			continue;
		if (last)
			fputc_unlocked(',', out);
		tk_json_number(out, step - last);
		fputc_unlocked(',', out);
		tk_json_number(out, step - tk_flat_caller(flat, step));
		last = step;
	}
	fputc(']', out);
	TK_JSON_NUMBERS(out, "frame", 0, count,
	                tk_number(&page->frames, tk_flat_frame_id(flat, (uint32_t)i)));
	fputc('}', out);
}

static int64_t time_of(const struct tk_flat *flat, size_t sample)
{
	return (int64_t)(flat->samples.at[sample].sample->time_ns / NS_A_MICROSECOND);
}

/* 0 if the samples have no times. */
static int64_t duration_of(const struct tk_page *page, const struct tk_flat *flat)
{
	uint64_t stated_ns = tk_profile_fact_number(page->profile, TK_FACT_DURATION);
	int64_t last = 0;

	for (size_t i = 0; i < flat->samples.len; i++)
		last = TK_MAX(last, time_of(flat, i));
	return last && !page->options->diff ? TK_MAX(last + 1, (int64_t)(stated_ns / NS_A_MICROSECOND))
	                                    : 0;
}

static size_t run_of(const struct tk_page *page, const struct tk_sample *sample)
{
	const struct tk_diff *diff = page->options->diff;

	return diff ? tk_vec_rank(&diff->runs, (size_t)(sample - page->profile->samples.at)) - 1 : 0;
}

static uint64_t instruction_of(const struct tk_page *page, const struct tk_sample *sample)
{
	return tk_map_get(&page->instructions, page->profile->stacks.at[sample->stack].location);
}

/* NOLINTNEXTLINE(readability-function-cognitive-complexity,readability-function-size): it is all in
 * the macros. */
static void write_samples(struct tk_page *page, const struct tk_flat *flat, FILE *out)
{
	const struct tk_flat_sample *samples = flat->samples.at;
	size_t count = flat->samples.len;
	size_t end = 0;

	TK_JSON_NUMBERS(out, "ends", 0, page->profile->threads.len,
	                end = tk_flat_thread_end(flat, end, (uint32_t)i));
	fputs(",\"samples\":{", out);
	TK_JSON_LIST(out, "stack", 0, count, tk_json_number(out, samples[i].step));
	WRITE_COLUMN(out, "time", count, 0, time_of(flat, i) - (i ? time_of(flat, i - 1) : 0));
	WRITE_COLUMN(out, "span", count, 0, samples[i].sample->duration_ns / NS_A_MICROSECOND);
	WRITE_COLUMN(out, "value", count, 1, samples[i].value);
	WRITE_COLUMN(out, "reason", count, 0, tk_sample_reason(page->profile, samples[i].sample));
	WRITE_COLUMN(out, "waker", count, 0, samples[i].waker_step);
	WRITE_COLUMN(out, "labels", count, 0, tk_number(&page->labels, samples[i].sample->labels));
	WRITE_COLUMN(out, "run", count, 0, run_of(page, samples[i].sample));
	WRITE_COLUMN(out, "instruction", count, 0, instruction_of(page, samples[i].sample));
	fputc('}', out);
}

static bool write_event(struct tk_page *page, uint32_t metric, int64_t *duration_us, FILE *out,
                        struct tk_error *err)
{
	const struct tk_profile *profile = page->profile;
	tk_auto(tk_flat_clear) struct tk_flat flat = { 0 };
	tk_auto_free char *summary = NULL;
	struct tk_view view = page->lens.view;
	struct tk_listing listing = { 0 };

	view.metric = metric;
	view.by_waker = true;
	if (!page->options->diff && !(summary = tk_summary_brief_json(profile, &view, err)))
		return false;
	if (!tk_flat_build(&flat, profile, &view, err))
		return false;
	tk_listing_begin(&listing, profile, &view);
	bool is_time = tk_metric_is_time(profile, tk_lens_metric(&flat.lens));
	fprintf(out, "{\"summary\":%s,\"independentSamples\":%" PRIu64 ",\"nanoseconds\":%.9g",
	        summary ?: "null", tk_lens_independent_samples(&flat.lens),
	        is_time ? (double)listing.whole_weight / (double)(listing.whole ?: 1) : 0);
	tk_json_text(out, "name", tk_profile_text(profile, profile->metrics.at[metric].name));
	tk_json_text(out, "what", tk_metric_what(profile, &profile->metrics.at[metric]));
	tk_json_text(out, "unit", tk_lens_unit(&flat.lens));
	fprintf(out, ",\"isOfHeap\":%s", tk_metric_is_of_heap(profile, metric) ? "true" : "false");
	write_stacks(page, &flat, out);
	write_samples(page, &flat, out);
	fputc('}', out);
	int64_t own_us = duration_of(page, &flat);
	*duration_us = TK_MAX(*duration_us, own_us);
	return true;
}

static bool write_heap(const struct tk_page *page, int64_t duration_us, FILE *out)
{
	tk_auto(tk_vec_clear) tk_heap_levels levels = { 0 };
	uint64_t most[HEAP_PARTS];
	uint64_t held = 0;
	size_t next = 0;

	if (duration_us && !tk_heap_over_time(page->profile, &levels))
		return false;
	for (size_t part = 0; part < HEAP_PARTS; part++) {
		double end_ns = (double)duration_us * NS_A_MICROSECOND * (double)(part + 1) / HEAP_PARTS;

		for (most[part] = held; next < levels.len && (double)levels.at[next].time_ns < end_ns;
		     next++) {
			held = levels.at[next].bytes;
			most[part] = TK_MAX(most[part], held);
		}
	}
	TK_JSON_NUMBERS(out, "heap", 0, levels.len ? HEAP_PARTS : 0, most[i]);
	return true;
}

/* A comparison is of one event. */
bool tk_page_write_events(struct tk_page *page, FILE *out, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };
	int64_t duration_us = 0;

	if (!tk_view_metrics(page->profile, &page->lens.view, &metrics))
		return tk_fail_memory(err);
	fputs(",\"events\":[", out);
	for (size_t i = 0; i < (page->options->diff ? 1 : metrics.len); i++) {
		fputs(i ? "," : "", out);
		if (!write_event(page, metrics.at[i], &duration_us, out, err))
			return false;
	}
	fprintf(out, "],\"duration\":%" PRId64, duration_us);
	return write_heap(page, duration_us, out) || tk_fail_memory(err);
}

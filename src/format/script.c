/* The text of `perf script`: a heading for each sample, its frames from the innermost, and a blank
 * line. Tools such as FlameScope count headings, so a long sleep is a sample for each tick. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/text_read.h"

/* A sleep of more ticks, which is a quarter of an hour at the usual rate, is told in longer ones.
 */
#define MOST_PIECES 100000

struct piece {
	uint64_t time_ns;
	uint64_t weight;
	const struct tk_sample *sample;
};

struct span {
	size_t start;
	size_t len;
	bool is_made;
};

struct writer {
	const struct tk_profile *profile;
	struct tk_lens lens;
	unsigned omitted;
	bool has_pid;
	uint32_t *location_frames;
	struct span *spans; /* of `lines`, by location */
	struct tk_buffer lines;
	struct tk_buffer sample;
	tk_ids frames;
	TK_VEC(struct piece) pieces;
};

static void writer_clear(struct writer *w)
{
	free(w->location_frames);
	free(w->spans);
	tk_buffer_clear(&w->lines);
	tk_buffer_clear(&w->sample);
	tk_vec_clear(&w->frames);
	tk_vec_clear(&w->pieces);
}

static bool shows(const struct writer *w, enum tk_script_field field)
{
	return !(w->omitted & field);
}

/* The scripts know kernel and generated code by these names. */
static void add_module(struct writer *w, const struct tk_function *function)
{
	const char *path = tk_profile_text(w->profile, w->profile->binaries.at[function->binary].path);

	if (function->kind == TK_KIND_KERNEL)
		path = "[kernel.kallsyms]";
	else if ((function->kind == TK_KIND_JIT || function->kind == TK_KIND_JAVA) &&
	         !tk_ends_with(path, ".map"))
		path = "/tmp/perf-0.map";
	tk_text_add_plain(&w->lines, *path ? path : "[unknown]");
}

static void add_line(struct writer *w, const struct tk_frame *frame, uint64_t address,
                     bool is_inlined, bool has_source)
{
	const struct tk_profile *profile = w->profile;
	const char *name = tk_profile_function_name(profile, frame->function);

	tk_buffer_printf(&w->lines, "\t%16" PRIx64, address);
	if (shows(w, TK_SCRIPT_SYMBOL)) {
		tk_buffer_add_string(&w->lines, " ");
		tk_text_add_plain(&w->lines, *name ? name : "[unknown]");
		/* Readers take one offset off, and the one in file+0xSTART is part of the name. */
		tk_buffer_add_string(&w->lines, strstr(name, "+0x") ? "+0x0" : "");
	}
	if (is_inlined) {
		tk_buffer_add_string(&w->lines, " (inlined)");
	} else if (shows(w, TK_SCRIPT_MODULE)) {
		tk_buffer_add_string(&w->lines, " (");
		add_module(w, &profile->functions.at[frame->function]);
		tk_buffer_add_string(&w->lines, ")");
	}
	tk_buffer_add_string(&w->lines, "\n");
	if (!has_source)
		return;
	tk_buffer_add_string(&w->lines, "  ");
	tk_text_add_plain(&w->lines,
	                  frame->file ? tk_basename(tk_profile_text(profile, frame->file)) : "??");
	tk_buffer_printf(&w->lines, ":%u\n", frame->line);
}

static void add_location(struct writer *w, uint32_t location)
{
	struct span *span = &w->spans[location];

	if (!span->is_made) {
		*span = (struct span){ w->lines.len, 0, true };
		w->lines.failed |= !tk_lens_frames(&w->lens, w->location_frames[location], &w->frames);
		for (size_t i = 0; i < w->frames.len; i++) {
			bool is_inlined = i + 1 < w->frames.len;

			if (!is_inlined || shows(w, TK_SCRIPT_INLINED))
				add_line(w, &w->profile->frames.at[w->frames.at[i]],
				         w->profile->locations.at[location].elf_addr, is_inlined,
				         w->lens.view.lines);
		}
		span->len = w->lines.len - span->start;
	}
	if (span->len)
		tk_buffer_add(&w->sample, w->lines.data + span->start, span->len);
}

/* A heading must not start with a space or a #. */
static void add_thread_name(struct tk_buffer *text, const char *name)
{
	name += strspn(name, " ");
	tk_buffer_add_string(text, *name == '#' ? "_" : "");
	tk_text_add_plain(text, *name ? name : "[unknown]");
	tk_buffer_add_string(text, " ");
}

static void add_heading(struct writer *w, const struct piece *piece, uint64_t start_ns)
{
	const struct tk_profile *profile = w->profile;
	const struct tk_thread *thread = &profile->threads.at[piece->sample->thread];
	const char *event = tk_profile_text(profile, profile->metrics.at[piece->sample->metric].name);
	uint32_t pid = profile->programs.at[thread->program].pid;
	uint64_t time_ns = start_ns + piece->time_ns;
	struct tk_buffer *text = &w->sample;

	if (shows(w, TK_SCRIPT_THREAD))
		add_thread_name(text, tk_profile_text(profile, thread->name));
	if (w->has_pid && shows(w, TK_SCRIPT_TID))
		tk_buffer_printf(text, "%5u/%-5u ", pid, thread->tid);
	else if (w->has_pid || shows(w, TK_SCRIPT_TID))
		tk_buffer_printf(text, "%5u ", shows(w, TK_SCRIPT_TID) ? thread->tid : pid);
	if (shows(w, TK_SCRIPT_TIME))
		tk_buffer_printf(text, "%5" PRIu64 ".%06" PRIu64 ": ", time_ns / TK_SECOND,
		                 time_ns % TK_SECOND / 1000);
	if (shows(w, TK_SCRIPT_PERIOD))
		tk_buffer_printf(text, "%10" PRIu64 " ", piece->weight);
	if (shows(w, TK_SCRIPT_EVENT)) {
		size_t start = text->len;

		tk_text_add_plain(text, *event ? event : TK_METRIC_SAMPLES);
		for (size_t i = start; i < text->len; i++)
			text->data[i] = text->data[i] == ' ' ? '_' : text->data[i];
		tk_buffer_add_string(text, ": ");
	}
	tk_buffer_add_string(text, "\n");
}

static bool list_pieces(struct writer *w)
{
	const struct tk_profile *profile = w->profile;

	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		const char *unit = tk_profile_text(profile, profile->metrics.at[sample->metric].unit);
		uint64_t count = strcmp(unit, TK_UNIT_TIME) == 0 ? TK_MIN(sample->ticks, MOST_PIECES) : 1;

		/* Many readers of this text ignore the event, and would count a lock's waits twice. */
		if (!tk_view_keeps(&w->lens.view, sample->metric) ||
		    (profile->metrics.at[sample->metric].kind == TK_METRIC_BLOCKING &&
		     sample->metric != w->lens.view.metric))
			continue;
		for (uint64_t n = 0, pieces = count ?: 1; n < pieces; n++) {
			struct piece piece = { sample->time_ns + sample->duration_ns / pieces * n,
				                   sample->weight / pieces + (n < sample->weight % pieces),
				                   sample };

			if (piece.weight && !tk_vec_push(&w->pieces, piece))
				return false;
		}
	}
	return tk_vec_sort_by_key(&w->pieces);
}

static bool write_script(const struct tk_profile *profile, const struct tk_write_options *options,
                         FILE *out, struct tk_error *err)
{
	tk_auto(writer_clear) struct writer w = {
		profile,
		tk_lens_of(profile, &options->view),
		options->script_omits,
		options->script_has_pid,
		tk_profile_location_frames(profile),
		calloc(profile->locations.len, sizeof(struct span)),
	};
	uint64_t start_ns = tk_profile_fact_number(profile, TK_FACT_START_MONOTONIC);

	if (!w.location_frames || !w.spans || !list_pieces(&w))
		return tk_fail_memory(err);
	for (size_t i = 0; i < w.pieces.len && !ferror(out); i++) {
		w.sample.len = 0;
		add_heading(&w, &w.pieces.at[i], start_ns);
		if (shows(&w, TK_SCRIPT_FRAMES)) {
			for (uint32_t id = w.pieces.at[i].sample->stack; id; id = profile->stacks.at[id].caller)
				add_location(&w, profile->stacks.at[id].location);
			tk_buffer_add_string(&w.sample, "\n");
		}
		if (w.sample.failed || w.lines.failed)
			return tk_fail_memory(err);
		fwrite(w.sample.data, 1, w.sample.len, out);
	}
	return true;
}

const struct tk_format tk_format_script = {
	.name = "script",
	.extension = ".perf",
	.is_lines = true,
	.holds_several_metrics = true,
	.write = write_script,
};

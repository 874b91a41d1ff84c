/* speedscope's own format: https://www.speedscope.app/file-format-schema.json */
#include <inttypes.h>

#include "format/format.h"
#include "format/json.h"
#include "profile/flat.h"

struct writer {
	struct tk_flat flat;
	struct tk_numbering functions;
	tk_ids path;
	tk_ids metrics;
	size_t written; /* of its profiles: one for each thread and metric */
	size_t active;  /* the one that it opens with */
	FILE *out;
};

static void writer_clear(struct writer *w)
{
	tk_flat_clear(&w->flat);
	tk_numbering_clear(&w->functions);
	tk_vec_clear(&w->path);
	tk_vec_clear(&w->metrics);
}

static void write_stack(struct writer *w, uint32_t step)
{
	for (; step; step = tk_flat_caller(&w->flat, step))
		w->functions.failed |= !tk_vec_push(&w->path, tk_flat_frame(&w->flat, step)->function);
	fputc('[', w->out);
	while (w->path.len) {
		tk_json_number(w->out, tk_number_function(&w->functions, w->flat.lens.profile,
		                                          w->path.at[--w->path.len]));
		if (w->path.len)
			fputc_unlocked(',', w->out);
	}
	fputc(']', w->out);
}

/* Each stack is spelt out in full, so a run of samples with one stack becomes one. */
static void write_thread(struct writer *w, size_t first, size_t end)
{
	const struct tk_profile *profile = w->flat.lens.profile;
	struct tk_flat_sample *samples = w->flat.samples.at;
	const struct tk_thread *thread = &profile->threads.at[first < end ? samples[first].key : 0];
	const char *unit = tk_lens_unit(&w->flat.lens);
	uint64_t total = 0;
	size_t kept = first;

	for (size_t i = first; i < end; i++) {
		total += samples[i].value;
		if (kept > first && samples[kept - 1].step == samples[i].step)
			samples[kept - 1].value += samples[i].value;
		else
			samples[kept++] = samples[i];
	}
	fprintf(w->out,
	        "{\"type\":\"sampled\",\"startValue\":0,\"endValue\":%" PRIu64
	        ",\"unit\":\"%s\",\"name\":\"",
	        total, !strcmp(unit, TK_UNIT_TIME) || !strcmp(unit, TK_UNIT_BYTES) ? unit : "none");
	tk_text_write(w->out, tk_profile_text(profile, thread->name), TK_ESCAPE_JSON);
	fprintf(w->out, " (%u)", thread->tid);
	if (w->metrics.len > 1) {
		fputs(", ", w->out);
		tk_text_write(w->out, tk_profile_text(profile, tk_lens_metric(&w->flat.lens)->name),
		              TK_ESCAPE_JSON);
	}
	fputs("\",", w->out);
	TK_JSON_LIST(w->out, "samples", first, kept, write_stack(w, samples[i].step));
	TK_JSON_NUMBERS(w->out, "weights", first, kept, samples[i].value);
	fputc('}', w->out);
}

static void write_threads(struct writer *w)
{
	const struct tk_flat *flat = &w->flat;
	bool is_first_metric = !w->written;
	size_t longest = 0;

	/* It cannot open a file that has no thread at all. */
	for (size_t first = 0, end; !w->written || first < flat->samples.len; first = end) {
		end = flat->samples.len
		          ? tk_flat_thread_end(flat, first, (uint32_t)flat->samples.at[first].key)
		          : 0;
		if (is_first_metric && end - first > longest) {
			w->active = w->written;
			longest = end - first;
		}
		fputs(w->written++ ? "," : "", w->out);
		write_thread(w, first, end);
	}
}

static void write_function(const struct tk_profile *profile, uint32_t function, FILE *out)
{
	fputs("{\"name\":", out);
	tk_text_write_json(out, tk_profile_function_name(profile, function));
	tk_json_text(out, "file", tk_profile_function_path(profile, function));
	fputc('}', out);
}

static bool write_speedscope(const struct tk_profile *profile,
                             const struct tk_write_options *options, FILE *out,
                             struct tk_error *err)
{
	tk_auto(writer_clear) struct writer w = { .out = out };
	struct tk_view view = options->view;

	if (!tk_view_metrics(profile, &view, &w.metrics))
		return tk_fail_memory(err);
	fputs("{\"$schema\":\"https://www.speedscope.app/"
	      "file-format-schema.json\",\"exporter\":\"takibi\"",
	      out);
	tk_json_text(out, "name", tk_format_title(profile, options));
	fputs(",\"profiles\":[", out);
	for (size_t i = 0; i < w.metrics.len; i++) {
		view.metric = w.metrics.at[i];
		tk_flat_clear(&w.flat);
		if (!tk_flat_build(&w.flat, profile, &view, err))
			return false;
		write_threads(&w);
	}
	fprintf(out, "],\"activeProfileIndex\":%zu,\"shared\":{", w.active);
	TK_JSON_LIST(out, "frames", 0, w.functions.ids.len,
	             write_function(profile, w.functions.ids.at[i], out));
	fputs("}}\n", out);
	return !w.functions.failed || tk_fail_memory(err);
}

const struct tk_format tk_format_speedscope = {
	.name = "speedscope",
	.extension = ".speedscope.json",
	.holds_several_metrics = true,
	.write = write_speedscope,
};

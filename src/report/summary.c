#include "report/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/heap.h"
#include "report/memory.h"

#define LONGEST_TARGET 100
#define MOST_CONTAINERS 5
#define MOST_USUAL_WAITS 8
#define MOST_USUAL_SITES 5
#define MOST_USUAL_LINES 8
#define MOST_USUAL_MARKERS 3

bool tk_summary_build(struct tk_summary *summary, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err)
{
	struct tk_lens lens = tk_lens_of(profile, view);

	tk_listing_begin(&summary->listing, profile, view);
	summary->profile = profile;
	summary->metric = tk_lens_metric(&lens);
	summary->independent_samples = tk_lens_independent_samples(&lens);
	summary->is_of_heap = tk_metric_is_of_heap(profile, lens.view.metric);
	summary->has_memory = summary->is_of_heap || (tk_summary_fact(summary, TK_FACT_HAS_BLOCKS) &&
	                                              !view->hides_other_metrics);
	summary->has_chosen_event = view->hides_other_metrics;
	summary->duration_ns = tk_summary_fact(summary, TK_FACT_DURATION);
	if (!tk_view_metrics(profile, &(struct tk_view){ .metric = lens.view.metric },
	                     &summary->metrics))
		return tk_fail_memory(err);
	if (!tk_quality_measure(&summary->quality, profile, lens.view.metric, err))
		return false;
	tk_summary_advise(summary);
	return true;
}

void tk_summary_clear(struct tk_summary *summary)
{
	tk_vec_clear(&summary->metrics);
	tk_quality_clear(&summary->quality);
	tk_strings_clear(&summary->warnings);
}

static void print_count(FILE *out, uint64_t count, const char *one, const char *many)
{
	fprintf(out, "%s %s", tk_grouped(count).text, count == 1 ? one : many);
}

static void print_shortened(FILE *out, const char *text, size_t longest)
{
	bool is_long = tk_text_length(text) > longest;

	tk_text_write_prefix(out, text, is_long ? longest - 1 : longest, TK_ESCAPE_PLAIN);
	fputs(is_long ? "…" : "", out);
}

static void print_sampler(const struct tk_summary *summary, FILE *out)
{
	const struct tk_profile *profile = summary->profile;
	const char *reason = tk_profile_fact_text(profile, TK_FACT_SAMPLER_REASON);
	const struct tk_metric *metric = summary->metric;

	fputs("Sampler   ", out);
	if (summary->is_of_heap) {
		uint64_t period =
			profile->metrics.at[tk_profile_find_metric(profile, TK_METRIC_ALLOC)].period;

		if (metric->is_exact)
			fputs("every allocation\n", out);
		else
			fprintf(out, "a sample in every %s\n", tk_bytes_text(period).text);
		return;
	}
	tk_text_write(out, tk_profile_fact_text(profile, TK_FACT_SAMPLER), TK_ESCAPE_PLAIN);
	bool is_imported =
		strcmp(tk_profile_fact_text(profile, TK_FACT_SAMPLER), TK_SAMPLER_IMPORTED) == 0;
	fputs(*reason || is_imported ? ", " : " (the best there is), ", out);
	tk_text_write(out, tk_metric_what(profile, metric), TK_ESCAPE_PLAIN);
	if (metric->has_mixed_rates)
		fputs(" at several rates", out);
	else if (metric->period)
		fprintf(out, ", one in %s", tk_grouped(metric->period).text);
	else if (metric->frequency_hz)
		fprintf(out, " at %s Hz", tk_grouped(metric->frequency_hz).text);
	fputs(tk_summary_fact(summary, TK_FACT_USER_ONLY) ? ", user space only\n" : "\n", out);
	if (*reason) {
		fputs("          ", out);
		tk_text_write(out, reason, TK_ESCAPE_PLAIN);
		fputc('\n', out);
	}
}

static void print_samples(const struct tk_summary *summary, FILE *out)
{
	const struct tk_quality *quality = &summary->quality;
	uint64_t lost = tk_summary_fact(summary, TK_FACT_LOST_SAMPLES);

	fprintf(out, "Samples   %s", tk_grouped(quality->samples).text);
	/* Folded stacks and heap profiles tell no more. */
	if (!summary->duration_ns && tk_summary_fact(summary, TK_FACT_STACKS_AS_GIVEN)) {
		fputc('\n', out);
		return;
	}
	fprintf(out, " in %.2f s, from ", tk_seconds(summary->duration_ns));
	print_count(out, quality->threads, "thread", "threads");
	fputs(" of ", out);
	print_count(out, quality->processes, "process", "processes");
	fprintf(out, "; %s lost\n", lost ? tk_grouped(lost).text : "none");
}

/* What the samples add up to. */
static void print_amounts(const struct tk_summary *summary, FILE *out)
{
	const struct tk_profile *profile = summary->profile;
	const struct tk_metric *metric = summary->metric;
	const struct tk_quality *quality = &summary->quality;
	uint64_t used_ns = tk_summary_fact(summary, TK_FACT_CPU_TIME);
	bool is_bytes = strcmp(tk_profile_text(profile, metric->unit), TK_UNIT_BYTES) == 0;

	if (strcmp(tk_profile_text(profile, metric->name), TK_METRIC_SAMPLES) == 0)
		return;
	if (!tk_metric_is_time(profile, metric))
		fprintf(out, "%-10s%s %s\n", is_bytes ? "Bytes" : "Events",
		        metric->is_exact ? "exactly" : "about",
		        (is_bytes ? tk_bytes_text : tk_grouped)(quality->weight).text);
	else if (used_ns && tk_metric_covers_cpu_time(metric))
		fprintf(out, "CPU time  %.2f s used, %.2f s sampled\n", tk_seconds(used_ns),
		        tk_seconds(quality->state_weights[TK_STATE_RUNNING]));
	if (tk_metric_mode(metric) != TK_MODE_CPU)
		fprintf(out, "Waiting   %.2f s blocked, %.2f s for a CPU, over all threads\n",
		        tk_seconds(quality->state_weights[TK_STATE_BLOCKED]),
		        tk_seconds(quality->state_weights[TK_STATE_RUNNABLE]));
}

static void print_events(const struct tk_summary *summary, FILE *out)
{
	const struct tk_profile *profile = summary->profile;

	if (summary->metrics.len < 2)
		return;
	for (size_t i = 0; i < summary->metrics.len; i++) {
		fputs(!i ? "Showing   " : i == 1 ? "; 'takibi report --event NAME' shows " : ", ", out);
		tk_text_write(out,
		              tk_profile_text(profile, profile->metrics.at[summary->metrics.at[i]].name),
		              TK_ESCAPE_PLAIN);
	}
	fputc('\n', out);
}

static void print_containers(const struct tk_quality *quality, FILE *out)
{
	if (quality->containers.len < 2)
		return;
	for (size_t i = 0; i < TK_MIN(quality->containers.len, MOST_CONTAINERS); i++) {
		const struct tk_tally *container = &quality->containers.at[i];

		fputs(i ? ", " : "Where     ", out);
		tk_text_write(out, *container->name ? container->name : "the host", TK_ESCAPE_PLAIN);
		fprintf(out, " %.0f%%", tk_percent(container->count, quality->samples));
	}
	fputc('\n', out);
}

static void print_quality(const struct tk_summary *summary, FILE *out)
{
	const struct tk_quality *quality = &summary->quality;
	uint64_t with_stack = quality->complete + quality->incomplete;

	fputs("Stacks    ", out);
	if (tk_summary_fact(summary, TK_FACT_STACKS_AS_GIVEN))
		fputs("as given, unchecked; ", out);
	else if (with_stack)
		fprintf(out, "%.1f%% complete; ", tk_share(quality->complete, with_stack));
	fprintf(out, "%.1f%% of frames named", tk_share(quality->named_frames, quality->frames));
	if (quality->no_user_stack) {
		fputs("; ", out);
		print_count(out, quality->no_user_stack, "sample", "samples");
		fputs(" with no user stack", out);
	}
	fputc('\n', out);
}

void tk_summary_print_facts(const struct tk_summary *summary, FILE *out)
{
	const char *event = tk_profile_text(summary->profile, summary->metric->name);

	fputs("Profile   ", out);
	print_shortened(out, tk_profile_fact_text(summary->profile, TK_FACT_TARGET), LONGEST_TARGET);
	fputc('\n', out);
	if (*tk_profile_fact_text(summary->profile, TK_FACT_SAMPLER))
		print_sampler(summary, out);
	print_events(summary, out);
	print_samples(summary, out);
	if (!summary->is_of_heap || summary->metric->kind == TK_METRIC_COUNT ||
	    tk_starts_with(event, TK_METRIC_MMAP))
		print_amounts(summary, out);
	if (summary->has_memory)
		tk_memory_print_totals(summary->profile, out);
	if (!summary->quality.samples)
		return;
	print_containers(&summary->quality, out);
	print_quality(summary, out);
}

bool tk_summary_print(const struct tk_summary *summary, size_t limit, FILE *out,
                      struct tk_error *err)
{
	bool is_live =
		strcmp(tk_profile_text(summary->profile, summary->metric->name), TK_METRIC_LIVE) == 0;
	bool lists_memory = summary->has_memory && (!summary->has_chosen_event || is_live);
	bool runs_mostly =
		summary->quality.state_weights[TK_STATE_RUNNING] >= summary->quality.weight / 2;
	const struct {
		tk_lister *list;
		size_t most;
		bool suits;
	} usual[] = {
		{ tk_list_memory, MOST_USUAL_SITES, lists_memory },
		{ tk_list_waits, MOST_USUAL_WAITS, tk_metric_mode(summary->metric) != TK_MODE_CPU },
		{ tk_list_telling_lines, MOST_USUAL_LINES,
		  runs_mostly && (!summary->is_of_heap || !lists_memory) },
		{ tk_list_repeated_markers, MOST_USUAL_MARKERS, true },
		{ tk_list_functions, SIZE_MAX, true },
	};
	struct tk_listing listing = summary->listing;

	tk_summary_print_facts(summary, out);
	listing.out = out;
	listing.width = tk_terminal_width(out);
	listing.limit = limit;
	if (!summary->quality.samples || summary->list)
		return (!summary->quality.samples && summary->list != tk_list_markers) ||
		       summary->list(&listing, err);
	for (size_t i = 0; i < TK_COUNT(usual); i++) {
		listing.limit = TK_MIN(limit, usual[i].most);
		if (usual[i].suits && !usual[i].list(&listing, err))
			return false;
	}
	return true;
}

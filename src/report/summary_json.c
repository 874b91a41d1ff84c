/* The keys are a contract, which docs/json.md lists. */
#include <inttypes.h>

#include "base/text.h"
#include "report/summary.h"

static void print_text(FILE *out, const char *key, const char *text)
{
	fprintf(out, "  \"%s\": ", key);
	tk_text_write_json(out, text);
	fputs(",\n", out);
}

static void print_number(FILE *out, const char *key, uint64_t number)
{
	fprintf(out, "  \"%s\": %" PRIu64 ",\n", key, number);
}

static void print_facts(const struct tk_summary *summary, FILE *out)
{
	static const char *const texts[] = { TK_FACT_SAMPLER, TK_FACT_SAMPLER_REASON };
	static const char *const numbers[] = {
		TK_FACT_START_UNIX,  TK_FACT_CPU_TIME,  TK_FACT_LOST_SAMPLES,
		TK_FACT_LOST_EVENTS, TK_FACT_THROTTLED, TK_FACT_SKIPPED_TICKS,
	};
	static const char *const flags[] = { TK_FACT_USER_ONLY, TK_FACT_STACKS_AS_GIVEN };
	const struct tk_profile *profile = summary->profile;
	const struct tk_metric *metric = summary->metric;

	for (size_t i = 0; i < TK_COUNT(texts); i++)
		print_text(out, texts[i], tk_profile_fact_text(profile, texts[i]));
	print_text(out, "mode", tk_mode_names[tk_metric_mode(metric)]);
	print_text(out, "event", tk_profile_text(profile, metric->name));
	print_number(out, "frequency_hz", metric->frequency_hz);
	print_number(out, "period", metric->period);
	fprintf(out, "  \"exact\": %s,\n", metric->is_exact ? "true" : "false");
	for (size_t i = 0; i < TK_COUNT(numbers); i++)
		print_number(out, numbers[i], tk_summary_fact(summary, numbers[i]));
	for (size_t i = 0; i < TK_COUNT(flags); i++)
		fprintf(out, "  \"%s\": %s,\n", flags[i],
		        tk_summary_fact(summary, flags[i]) ? "true" : "false");
	print_number(out, TK_FACT_DURATION, summary->duration_ns);
	print_number(out, "samples", summary->quality.samples);
	print_number(out, "weight", summary->quality.weight);
	print_text(out, "weight_unit", tk_profile_text(profile, metric->unit));
}

static void print_event(const struct tk_profile *profile, uint32_t id, FILE *out)
{
	const struct tk_metric *metric = &profile->metrics.at[id];
	uint64_t ticks = 0;
	uint64_t weight = 0;

	for (size_t i = 1; i < profile->samples.len; i++) {
		if (profile->samples.at[i].metric == id) {
			ticks += profile->samples.at[i].ticks;
			weight += profile->samples.at[i].weight;
		}
	}
	fputs("\n    {\"name\": ", out);
	tk_text_write_json(out, tk_profile_text(profile, metric->name));
	fprintf(out,
	        ", \"kind\": \"%s\", \"samples\": %" PRIu64 ", \"weight\": %" PRIu64
	        ", \"weight_unit\": ",
	        tk_metric_kind_name(metric->kind), ticks, weight);
	tk_text_write_json(out, tk_profile_text(profile, metric->unit));
	fprintf(out, ", \"frequency_hz\": %" PRIu64 ", \"period\": %" PRIu64 ", \"exact\": %s}",
	        metric->frequency_hz, metric->period, metric->is_exact ? "true" : "false");
}

static void print_events(const struct tk_summary *summary, FILE *out)
{
	fputs("  \"events\": [", out);
	for (size_t i = 0; i < summary->metrics.len; i++) {
		fputs(i ? "," : "", out);
		print_event(summary->profile, summary->metrics.at[i], out);
	}
	fputs("\n  ],\n", out);
}

static void print_quality(const struct tk_summary *summary, FILE *out)
{
	const struct tk_quality *quality = &summary->quality;

	for (int state = 0; state < TK_STATE_COUNT; state++)
		fprintf(out, "%s\"%s\": %" PRIu64, state ? ", " : "  \"states\": {", tk_state_names[state],
		        quality->state_weights[state]);
	fputs("},\n  \"containers\": {", out);
	for (size_t i = 0; i < quality->containers.len; i++) {
		fputs(i ? ", " : "", out);
		tk_text_write_json(out, quality->containers.at[i].name);
		fprintf(out, ": %" PRIu64, quality->containers.at[i].count);
	}
	fputs("},\n", out);
	/* A listing of that name takes the place of the count. */
	if (summary->list != tk_list_threads)
		print_number(out, "threads", quality->threads);
	if (summary->list != tk_list_processes)
		print_number(out, "processes", quality->processes);
	fprintf(out,
	        "  \"stacks\": {\"complete\": %" PRIu64 ", \"incomplete\": %" PRIu64
	        ", \"no_user_stack\": %" PRIu64 "},\n"
	        "  \"frames\": {\"total\": %" PRIu64 ", \"named\": %" PRIu64 "},\n",
	        quality->complete, quality->incomplete, quality->no_user_stack, quality->frames,
	        quality->named_frames);
}

static bool print_object(const struct tk_summary *summary, bool has_target, size_t limit, FILE *out,
                         struct tk_error *err)
{
	struct tk_listing listing = summary->listing;

	fputs("{\n", out);
	if (has_target)
		print_text(out, TK_FACT_TARGET, tk_profile_fact_text(summary->profile, TK_FACT_TARGET));
	print_facts(summary, out);
	print_events(summary, out);
	print_quality(summary, out);
	fputs("  \"warnings\": [", out);
	for (uint32_t id = 1; id < tk_strings_count(&summary->warnings); id++) {
		fputs(id > 1 ? ", " : "", out);
		tk_text_write_json_lines(out, tk_strings_get(&summary->warnings, id));
	}
	fputs("],\n", out);
	listing.as_json = true;
	listing.limit = limit;
	listing.out = out;
	if (summary->list ? !summary->list(&listing, err)
	                  : (summary->has_memory && !tk_list_memory(&listing, err)) ||
	                        !tk_list_own_lines(&listing, err) || !tk_list_functions(&listing, err))
		return false;
	fputs("  \"unit\": ", out);
	tk_text_write_json(out, tk_lens_unit(&listing.lens));
	fputs("\n}\n", out);
	return true;
}

bool tk_summary_print_json(const struct tk_summary *summary, size_t limit, FILE *out,
                           struct tk_error *err)
{
	return print_object(summary, true, limit, out, err);
}

/* It has no target, so that a page with a title of its own holds nothing of the command. */
char *tk_summary_brief_json(const struct tk_profile *profile, const struct tk_view *view,
                            struct tk_error *err)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (!tk_summary_build(&summary, profile, view, err))
		return NULL;
	FILE *memory = tk_buffer_open(&text);
	if (memory)
		print_object(&summary, false, 0, memory, err);
	char *json = tk_buffer_close(memory) ? strdup(tk_buffer_string(&text)) : NULL;
	if (!json)
		tk_fail_memory(err);
	return json;
}

#include <math.h>

#include "base/text.h"
#include "cli/commands/stat_output.h"

enum unit {
	SECONDS,
	COUNT,
	BYTES,
	RATIO,
};

static const struct {
	const char *key;
	const char *label;
	enum unit unit;
} rows[TK_USAGE_COUNT] = {
	[TK_USAGE_ELAPSED_NS] = { "elapsed_ns", "elapsed", SECONDS },
	[TK_USAGE_CPU_NS] = { "cpu_time_ns", "CPU time", SECONDS },
	[TK_USAGE_USER_NS] = { "user_ns", "  user", SECONDS },
	[TK_USAGE_SYSTEM_NS] = { "system_ns", "  system", SECONDS },
	[TK_USAGE_SWITCHES] = { "context_switches", "context switches", COUNT },
	[TK_USAGE_INVOLUNTARY_SWITCHES] = { "involuntary_switches", "  involuntary", COUNT },
	[TK_USAGE_MIGRATIONS] = { "migrations", "migrations", COUNT },
	[TK_USAGE_FAULTS] = { "page_faults", "page faults", COUNT },
	[TK_USAGE_MAJOR_FAULTS] = { "major_faults", "  major", COUNT },
	[TK_USAGE_PEAK_BYTES] = { "peak_memory_bytes", "peak memory", BYTES },
};

/* Welford's method, which loses no precision to large means. */
void tk_spread_add(struct tk_spread *spread, double value)
{
	double distance = value - spread->mean;

	spread->least = spread->count ? TK_MIN(spread->least, value) : value;
	spread->most = TK_MAX(spread->most, value);
	spread->mean += distance / (double)++spread->count;
	spread->squares += distance * (value - spread->mean);
}

double tk_spread_deviation(const struct tk_spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (double)(spread->count - 1)) : 0;
}

static struct tk_short_text spelt(double value, enum unit unit)
{
	struct tk_short_text out = tk_grouped((uint64_t)(value + 0.5));

	if (unit == SECONDS)
		snprintf(out.text, sizeof(out.text), "%.3f s", value / 1e9);
	else if (unit == BYTES)
		snprintf(out.text, sizeof(out.text), "%.1f MB", value / 1e6);
	else if (unit == RATIO)
		snprintf(out.text, sizeof(out.text), "%.2f", value);
	return out;
}

static void print_row(FILE *out, const char *label, const struct tk_spread *spread, enum unit unit,
                      const char *remark)
{
	fprintf(out, "  %-24s %16s", label, spelt(spread->mean, unit).text);
	if (spread->count > 1)
		fprintf(out, "  ± %4.1f%%  (%s to %s)",
		        spread->mean > 0 ? 100 * tk_spread_deviation(spread) / spread->mean : 0,
		        spelt(spread->least, unit).text, spelt(spread->most, unit).text);
	fprintf(out, "%s%s\n", *remark ? "  " : "", remark);
}

/* A modifier tells it from the plain event, which may be there too. */
static const char *name_of(const struct tk_stat_event *event)
{
	return event->has_modifier ? event->spelling : event->meter.counter.name;
}

static void print_events(const struct tk_stat_results *results, FILE *out)
{
	const struct tk_error *refusal = NULL;
	bool has_any = false;

	for (size_t i = 0; i < results->event_count; i++) {
		const struct tk_stat_event *event = &results->events[i];
		const struct tk_counter *counter = &event->meter.counter;

		if (event->spread.count)
			print_row(
				out, name_of(event), &event->spread, tk_counter_is_time(counter) ? SECONDS : COUNT,
				event->meter.user_only && !tk_counter_is_time(counter) ? "in user space" : "");
		else if (event->was_asked_for)
			fprintf(out, "  %-24s not counted: %.*s\n", name_of(event),
			        (int)strcspn(event->refusal.message, "\n"), event->refusal.message);
		else
			refusal = &event->refusal;
		has_any |= event->spread.count != 0;
	}
	if (refusal && !has_any)
		fprintf(out, "\nNo hardware counters: %.*s.\n", (int)strcspn(refusal->message, "\n"),
		        refusal->message);
}

void tk_stat_print(const struct tk_stat_results *results, FILE *out)
{
	uint64_t runs = results->utilisation.count;

	fputc('\n', out);
	tk_text_write(out, results->target, TK_ESCAPE_PLAIN);
	if (runs > 1)
		fprintf(out, " (mean and standard deviation of %s runs)", tk_grouped(runs).text);
	fputs("\n\n", out);
	for (int i = 0; i < TK_USAGE_COUNT; i++) {
		bool is_partial = i == TK_USAGE_MIGRATIONS && results->migrations_are_partial;

		print_row(out, rows[i].label, &results->usage[i], rows[i].unit,
		          is_partial ? "of the first thread" : "");
		if (i == TK_USAGE_SYSTEM_NS)
			print_row(out, "CPUs in use", &results->utilisation, RATIO, "");
	}
	print_events(results, out);
}

static void print_json_spread(FILE *out, const struct tk_spread *spread)
{
	fprintf(out, "{\"mean\": %.15g, \"stddev\": %.15g, \"min\": %.15g, \"max\": %.15g",
	        spread->mean, tk_spread_deviation(spread), spread->least, spread->most);
}

static void print_json_event(FILE *out, const struct tk_stat_event *event)
{
	fprintf(out, "\n    \"%s\": ", name_of(event));
	if (event->spread.count) {
		print_json_spread(out, &event->spread);
		fprintf(out, ", \"user_only\": %s}", event->meter.user_only ? "true" : "false");
	} else {
		fputs("{\"error\": ", out);
		tk_text_write_json_lines(out, event->refusal.message);
		fputc('}', out);
	}
}

void tk_stat_print_json(const struct tk_stat_results *results, FILE *out)
{
	fputs("{\n  \"target\": ", out);
	tk_text_write_json(out, results->target);
	fprintf(out, ",\n  \"runs\": %zu,\n  \"exit_status\": %d,\n",
	        (size_t)results->utilisation.count, results->exit_status);
	for (int i = 0; i < TK_USAGE_COUNT; i++) {
		fprintf(out, "  \"%s\": ", rows[i].key);
		print_json_spread(out, &results->usage[i]);
		if (i == TK_USAGE_MIGRATIONS)
			fprintf(out, ", \"first_thread_only\": %s",
			        results->migrations_are_partial ? "true" : "false");
		fputs("},\n", out);
	}
	fputs("  \"utilisation\": ", out);
	print_json_spread(out, &results->utilisation);
	fputs("},\n  \"events\": {", out);
	for (size_t i = 0; i < results->event_count; i++) {
		fputs(i ? "," : "", out);
		print_json_event(out, &results->events[i]);
	}
	fputs("\n  }\n}\n", out);
}

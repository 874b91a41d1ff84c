/* The rows of `stat -x` and `stat -I`, as perf-stat(1) describes them under CSV FORMAT. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/stat_output.h"

struct row {
	char value[32];
	const char *unit;
	char rate[32];
	const char *rate_unit;
};

static struct row row_of(const struct tk_stat_row *figures, bool groups_digits)
{
	const struct tk_stat_event *event = figures->event;
	bool is_time = tk_counter_is_time(&event->meter.counter);
	struct row row = { .unit = is_time ? "msec" : "", .rate_unit = "" };
	double rate = figures->value / tk_seconds(figures->cpu_time_ns ?: 1);

	if (!figures->is_counted) {
		snprintf(row.value, sizeof(row.value), "<not %s>",
		         !event->meter.fds.len && event->refusal.code != EBUSY ? "supported" : "counted");
	} else if (is_time) {
		snprintf(row.value, sizeof(row.value), "%.2f", figures->value / (double)TK_MS);
		snprintf(row.rate, sizeof(row.rate), "%.3f",
		         figures->value / (double)(figures->elapsed_ns ?: 1));
		row.rate_unit = "CPUs utilized";
	} else {
		uint64_t count = (uint64_t)(figures->value + 0.5);
		size_t thousands = (rate >= 1e3) + (rate >= 1e6) + (rate >= 1e9);

		snprintf(row.value, sizeof(row.value), "%" PRIu64, count);
		if (groups_digits)
			snprintf(row.value, sizeof(row.value), "%s", tk_grouped(count).text);
		if (figures->cpu_time_ns) {
			snprintf(row.rate, sizeof(row.rate), "%.3f",
			         rate / (double[]){ 1, 1e3, 1e6, 1e9 }[thousands]);
			row.rate_unit = (const char *[]){ "/sec", "K/sec", "M/sec", "G/sec" }[thousands];
		}
	}
	return row;
}

/* perf marks an event that it could count only in user space. */
static const char *modifier_of(const struct tk_stat_event *event)
{
	return event->meter.user_only && !event->uses_proc && !event->has_modifier ? ":u" : "";
}

static void print_fields(const struct tk_stat_row *figures, const char *separator, FILE *out)
{
	const struct tk_stat_event *event = figures->event;
	struct row row = row_of(figures, false);
	double running =
		figures->enabled_ns ? tk_percent(figures->running_ns, figures->enabled_ns) : 100;

	if (figures->end_ns)
		fprintf(out, "%16.9f%s", tk_seconds(figures->end_ns), separator);
	fprintf(out, "%s%s%s%s%s%s%s", row.value, separator, row.unit, separator, event->spelling,
	        modifier_of(event), separator);
	if (figures->is_mean)
		fprintf(out, "%.2f%%%s", figures->error_percent, separator);
	fprintf(out, "%" PRIu64 "%s%.2f%s%s%s%s\n", figures->running_ns, separator, running, separator,
	        row.rate, separator, row.rate_unit);
}

void tk_stat_print_heading(FILE *out)
{
	fprintf(out, "#%15s %18s unit events\n", "time", "counts");
}

void tk_stat_print_row(const struct tk_stat_row *figures, const char *separator, FILE *out)
{
	if (separator) {
		print_fields(figures, separator, out);
		return;
	}
	struct row row = row_of(figures, true);
	int len = fprintf(out, "%16.9f %18s %-4s %s%s", tk_seconds(figures->end_ns), row.value,
	                  row.unit, figures->event->spelling, modifier_of(figures->event));

	if (*row.rate)
		fprintf(out, "%*s # %8s %s", TK_MAX(73 - len, 0), "", row.rate, row.rate_unit);
	fputc('\n', out);
}

void tk_stat_print_fields(const struct tk_stat_results *results, const char *separator, FILE *out)
{
	uint64_t runs = results->utilisation.count ?: 1;

	for (size_t i = 0; i < results->event_count; i++) {
		const struct tk_stat_event *event = &results->events[i];
		const struct tk_spread *spread = &event->spread;
		struct tk_stat_row row = {
			event,
			.is_counted = spread->count,
			.value = spread->mean,
			.enabled_ns = event->enabled_ns / runs,
			.running_ns = event->running_ns / runs,
			.elapsed_ns = (uint64_t)results->usage[TK_USAGE_ELAPSED_NS].mean,
			.cpu_time_ns = event->enabled_ns / runs,
			.is_mean = runs > 1,
		};

		if (spread->mean > 0)
			row.error_percent =
				100 * tk_spread_deviation(spread) / sqrt((double)spread->count) / spread->mean;
		print_fields(&row, separator, out);
	}
}

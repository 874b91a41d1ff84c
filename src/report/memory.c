#include "report/memory.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "profile/heap.h"
#include "report/growth.h"
#include "report/lists.h"

#define Z_95 1.96
/* In text, churn under this part of all that was allocated is left out. */
#define SMALLEST_PART 1000

static const struct {
	const char *name;
	const char *heading;
} trends[TK_TREND_COUNT] = {
	[TK_TREND_GROWING] = { "growing", "Keeps growing" },
	[TK_TREND_PAGES] = { "pages", "Makes the process grow, by touching new pages" },
	[TK_TREND_HELD] = { "held", "Holds memory, with no steady rise" },
	[TK_TREND_CHURN] = { "churn", "Only churns" },
	[TK_TREND_UNKNOWN] = { "unknown", "Allocates, and may or may not free" },
};

static uint64_t total_of(const struct tk_profile *profile, const char *name, double *margin)
{
	uint32_t metric = tk_profile_find_metric(profile, name);
	uint64_t total = 0;

	for (size_t i = 1; i < profile->samples.len; i++)
		total += profile->samples.at[i].metric == metric ? profile->samples.at[i].weight : 0;
	*margin = total && !profile->metrics.at[metric].is_exact
	              ? 100 * Z_95 * sqrt(tk_heap_bytes_a_sample(profile, metric) / (double)total)
	              : 0;
	return total;
}

struct tk_memory_totals tk_memory_totals_of(const struct tk_profile *profile)
{
	struct tk_memory_totals totals = { 0 };
	uint64_t duration_ns = tk_profile_fact_number(profile, TK_FACT_DURATION);

	totals.allocated = total_of(profile, TK_METRIC_ALLOC, &totals.allocated_margin);
	totals.live = total_of(profile, TK_METRIC_LIVE, &totals.live_margin);
	totals.peak = total_of(profile, TK_METRIC_PEAK, &totals.peak_margin);
	totals.mapped = total_of(profile, TK_METRIC_MMAP, &(double){ 0 });
	for (size_t i = 1; i < profile->blocks.len; i++) {
		const struct tk_block *block = &profile->blocks.at[i];

		totals.pages += block->flags & TK_BLOCK_IS_PAGES ? block->bytes : 0;
		/* In an agent's recordings, those of each earlier one go on in the next. */
		if (block->fate == TK_FATE_UNKNOWN && block->end_ns > block->time_ns &&
		    block->end_ns + TK_SECOND > duration_ns)
			totals.uncollected += block->bytes;
	}
	return totals;
}

static void print_total(uint64_t bytes, double margin, const char *what, FILE *out)
{
	fputs(tk_bytes_text(bytes).text, out);
	if (margin)
		fprintf(out, " ±%.*f%%", margin < 9.95, margin);
	fputs(what, out);
}

void tk_memory_print_totals(const struct tk_profile *profile, FILE *out)
{
	struct tk_memory_totals totals = tk_memory_totals_of(profile);

	fputs("Memory    ", out);
	if (totals.pages && totals.pages == totals.allocated && !totals.peak) {
		print_total(totals.pages, totals.allocated_margin, " of pages touched for the first time\n",
		            out);
		return;
	}
	print_total(totals.allocated, totals.allocated_margin, " allocated, ", out);
	if (totals.peak) {
		print_total(totals.live, totals.live_margin, " live at the end, ", out);
		print_total(totals.peak, totals.peak_margin, " at the peak\n", out);
	} else {
		fputs("and none is known to have been held\n", out);
	}
	if (totals.uncollected)
		fprintf(out, "          live leaves out %s that came after the last garbage collection\n",
		        tk_bytes_text(totals.uncollected).text);
}

static void print_text(const struct tk_listing *listing, const struct tk_growth *growth)
{
	uint64_t allocated = tk_memory_totals_of(listing->profile).allocated;
	FILE *out = listing->out;

	if (growth->sites.len && growth->sites.at[0].trend > TK_TREND_PAGES &&
	    growth->sites.at[0].trend != TK_TREND_UNKNOWN)
		fputs("\nNothing keeps growing.\n", out);
	for (size_t i = 0, rows = 0; i < growth->sites.len; i++) {
		const struct tk_memory_site *site = &growth->sites.at[i];
		bool is_followed = site->trend != TK_TREND_PAGES && site->trend != TK_TREND_UNKNOWN;

		if (site->trend >= TK_TREND_CHURN && site->allocated < allocated / SMALLEST_PART)
			continue;
		if (!i || site->trend != site[-1].trend) {
			fprintf(out, "\n%s\n %10s %10s %10s  Where\n", trends[site->trend].heading,
			        is_followed ? "Live" : "", site->trend == TK_TREND_GROWING ? "A second" : "",
			        site->trend == TK_TREND_PAGES ? "Touched" : "Allocated");
			rows = 0;
		}
		if (rows++ >= listing->limit)
			continue;
		fprintf(out, " %10s %10s %10s  ", is_followed ? tk_bytes_text(site->live).text : "",
		        site->bytes_a_second ? tk_bytes_text(site->bytes_a_second).text : "",
		        tk_bytes_text(site->allocated).text);
		tk_place_print(listing->profile, &growth->places.list.at[site->place], out);
		fputc('\n', out);
	}
}

static void print_json(const struct tk_listing *listing, const struct tk_growth *growth)
{
	struct tk_memory_totals totals = tk_memory_totals_of(listing->profile);
	FILE *out = listing->out;

	fprintf(out,
	        "  \"memory_totals\": {\"alloc\": %" PRIu64
	        ", \"alloc_margin\": %.2f, \"live\": %" PRIu64
	        ", \"live_margin\": %.2f, \"peak\": %" PRIu64 ", \"peak_margin\": %.2f, "
	        "\"uncollected\": %" PRIu64 "},\n  \"memory\": [",
	        totals.allocated, totals.allocated_margin, totals.live, totals.live_margin, totals.peak,
	        totals.peak_margin, totals.uncollected);
	for (size_t i = 0, rows = 0; i < growth->sites.len; i++) {
		const struct tk_memory_site *site = &growth->sites.at[i];

		rows = i && site->trend == site[-1].trend ? rows + 1 : 0;
		if (rows >= listing->limit)
			continue;
		fputs(i ? ",\n    {" : "\n    {", out);
		tk_place_print_json(listing->profile, &growth->places.list.at[site->place], out);
		fprintf(out,
		        ", \"trend\": \"%s\", \"weight\": %" PRIu64
		        ", \"percent\": %.2f, \"allocated\": %" PRIu64 ", \"bytes_a_second\": %" PRIu64 "}",
		        trends[site->trend].name, site->live, tk_percent(site->live, totals.live),
		        site->allocated, site->bytes_a_second);
	}
	fputs("\n  ],\n", out);
}

bool tk_list_memory(const struct tk_listing *listing, struct tk_error *err)
{
	bool as_json = listing->as_json;
	tk_auto(tk_growth_clear) struct tk_growth growth = { 0 };

	if (listing->limit && !tk_growth_build(&growth, listing->profile, err))
		return false;
	(as_json ? print_json : print_text)(listing, &growth);
	return true;
}

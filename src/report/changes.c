#include "report/changes.h"

#include <inttypes.h>
#include <math.h>

#include "report/listing.h"

static void print_json_whole(const char *key, const struct tk_whole_change *whole, FILE *out)
{
	fprintf(out,
	        "  \"%s\": {\"before\": %.1f, \"after\": %.1f, \"before_stddev\": %.1f, "
	        "\"after_stddev\": %.1f, \"change\": %.3f, \"is_noise\": %s},\n",
	        key, whole->spread.means[0], whole->spread.means[1], whole->spread.deviations[0],
	        whole->spread.deviations[1], whole->percent, whole->is_real ? "false" : "true");
}

static void print_json_change(const struct tk_change *change, FILE *out)
{
	const struct tk_shift *shifts[] = { &change->self, &change->total };

	fputs("\n    {\"name\": ", out);
	tk_text_write_json(out, change->function->name);
	fputs(", \"short_name\": ", out);
	tk_text_write_json(out, change->function->short_name);
	if (*change->function->group) {
		fputs(", \"group\": ", out);
		tk_text_write_json(out, change->function->group);
	}
	fprintf(out, ", \"note\": \"%s\", \"blame\": %.3f", tk_change_note(change), change->blame);
	for (size_t n = 0; n < TK_COUNT(shifts); n++)
		fprintf(out,
		        ", \"%s\": {\"before\": %.3f, \"after\": %.3f, \"change\": %.3f, \"is_noise\": %s}",
		        n ? "total" : "self", shifts[n]->before, shifts[n]->after,
		        shifts[n]->after - shifts[n]->before, shifts[n]->is_noise ? "true" : "false");
	fputc('}', out);
}

void tk_diff_print_json(const struct tk_diff *diff, size_t limit, FILE *out)
{
	fprintf(out, "{\n  \"verdict\": \"%s\",\n  \"change\": %.3f,\n  \"culprits\": [",
	        tk_verdict_name(diff->verdict), diff->verdict_percent);
	for (size_t i = 0; i < diff->culprit_count; i++) {
		fputs(i ? ", " : "", out);
		tk_text_write_json(out, diff->culprits[i].function->name);
	}
	fprintf(out, "],\n  \"smallest_change\": %.3f,\n  \"runs\": [%zu, %zu],\n",
	        diff->whole.smallest_percent, diff->run_counts[0], diff->run_counts[1]);
	print_json_whole("whole", &diff->whole, out);
	if (tk_diff_has_runs(diff))
		print_json_whole("elapsed", &diff->elapsed, out);
	fprintf(out,
	        "  \"before\": %" PRIu64 ",\n  \"after\": %" PRIu64 ",\n  \"unit\": ", diff->wholes[0],
	        diff->wholes[1]);
	tk_text_write_json(out, diff->ranking.tree.unit);
	fprintf(out, ",\n  \"exact\": %s,\n  \"absolute\": %s,\n  \"functions\": [",
	        diff->is_exact ? "true" : "false", diff->is_absolute ? "true" : "false");
	for (size_t i = 0; i < TK_MIN(limit, diff->changes.len); i++) {
		fputs(i ? "," : "", out);
		print_json_change(&diff->changes.at[i], out);
	}
	fputs("\n  ]\n}\n", out);
}

static bool has_unit(const struct tk_diff *diff, const char *unit)
{
	return strcmp(diff->ranking.tree.unit, unit) == 0;
}

static uint64_t rounded(double amount)
{
	return (uint64_t)fmin(round(fabs(amount)), 0x1p63);
}

static struct tk_short_text amount_text(const struct tk_diff *diff, double amount)
{
	return diff->lens.shows_weight ? tk_weight_text(&diff->lens, rounded(amount))
	                               : tk_grouped(rounded(amount));
}

static bool shows_amounts(const struct tk_diff *diff)
{
	return diff->is_absolute && diff->wholes[0] &&
	       (has_unit(diff, TK_UNIT_BYTES) || tk_diff_has_runs(diff));
}

struct tk_shift_text tk_shift_text(const struct tk_diff *diff, const struct tk_shift *shift)
{
	double scale = (double)diff->wholes[0] / (double)diff->run_counts[0] / 100;
	double change = shift->after - shift->before;
	struct tk_shift_text text;

	if (shows_amounts(diff)) {
		text.cells[0] = amount_text(diff, shift->before * scale);
		text.cells[1] = amount_text(diff, shift->after * scale);
		snprintf(text.cells[2].text, sizeof(text.cells->text), "%c%.30s", change < 0 ? '-' : '+',
		         amount_text(diff, change * scale).text);
		return text;
	}
	snprintf(text.cells[0].text, sizeof(text.cells->text), "%.1f%%", shift->before);
	snprintf(text.cells[1].text, sizeof(text.cells->text), "%.1f%%", shift->after);
	snprintf(text.cells[2].text, sizeof(text.cells->text), "%+.1f", change);
	return text;
}

void tk_diff_print_side(const struct tk_diff *diff, int side, FILE *out)
{
	const struct tk_spread *spread = &diff->whole.spread;
	size_t runs = diff->run_counts[side];

	if (tk_diff_has_runs(diff))
		fprintf(out, "%zu run%s of ", runs, runs == 1 ? "" : "s");
	fputs(amount_text(diff, (double)diff->wholes[side] / (double)runs).text, out);
	if (runs > 1)
		fprintf(out, " ± %s", amount_text(diff, spread->deviations[side]).text);
	if (!has_unit(diff, TK_UNIT_BYTES) && !has_unit(diff, TK_UNIT_TIME)) {
		fputc(' ', out);
		tk_text_write(out, diff->ranking.tree.unit, TK_ESCAPE_PLAIN);
	}
	if (side && diff->wholes[0])
		fprintf(out, " (%+.1f%%%s)", diff->whole.percent,
		        diff->is_by_second && !tk_diff_has_runs(diff) ? " a second" : "");
	if (tk_diff_has_runs(diff) && diff->elapsed.spread.means[side] > 0)
		fprintf(out, ", in %s", tk_time_text(rounded(diff->elapsed.spread.means[side])).text);
}

void tk_diff_print_verdict(const struct tk_diff *diff, FILE *out)
{
	bool is_time = tk_metric_is_time(diff->lens.profile, tk_lens_metric(&diff->lens)) ||
	               has_unit(diff, "samples");
	const char *more = diff->verdict == TK_SLOWER ? "more" : "less";

	fputs(tk_verdict_name(diff->verdict), out);
	if (diff->verdict == TK_SAME)
		fputc('.', out);
	else if (diff->verdict == TK_INCONCLUSIVE)
		fputs(tk_diff_has_runs(diff) ? ": no change stands out from the spread between runs."
		                             : ": no change stands out from noise.",
		      out);
	else if (diff->is_only_elapsed)
		fprintf(out, ": it takes %.1f%% %s time, outside of what was sampled. Try --mode wall.",
		        fabs(diff->verdict_percent), more);
	else if (!diff->is_absolute && !diff->whole.is_real)
		fprintf(out, ": some functions take %.1f%% %s of the whole.", fabs(diff->verdict_percent),
		        more);
	else if (is_time)
		fprintf(out, ", by %.1f%%.", fabs(diff->verdict_percent));
	else
		fprintf(out, ": there is %.1f%% %s.", fabs(diff->verdict_percent), more);
}

void tk_diff_print_limits(const struct tk_diff *diff, FILE *out)
{
	size_t real = 0;

	for (size_t i = 0; i < diff->changes.len; i++)
		real += !diff->changes.at[i].self.is_noise || !diff->changes.at[i].total.is_noise;
	if (diff->is_exact && !tk_diff_has_runs(diff)) {
		fprintf(out,
		        "Every event was counted, so ~ marks no change. Functions that changed: %zu.\n",
		        real);
		return;
	}
	fprintf(out, "~ marks a change within %s. Functions that changed beyond it: %zu.\n",
	        tk_diff_has_runs(diff) ? "the spread between runs" : "sampling noise", real);
	if (!diff->wants_shares && diff->wholes[0])
		fprintf(out, "The smallest change of the whole that would have been seen is %.1f%%%s.\n",
		        diff->whole.smallest_percent,
		        tk_diff_has_runs(diff) ? "" : "; 'takibi compare' can see smaller ones");
}

static void print_name(const struct tk_change *change, int taken, FILE *out)
{
	const char *note = tk_change_note(change);

	if (*change->function->group) {
		tk_text_write(out, change->function->group, TK_ESCAPE_PLAIN);
		taken += (int)tk_text_length(change->function->group) + fprintf(out, ": ");
	}
	tk_print_name(out, tk_terminal_width(out), (size_t)taken + (*note ? strlen("  (gone)") : 0),
	              change->function->short_name);
	fprintf(out, *note ? "  (%s)\n" : "%s\n", note);
}

static void print_head(const struct tk_diff *diff, const char *const names[2], FILE *out)
{
	for (int side = 0; side < 2; side++) {
		fputs(side ? "After   " : "Before  ", out);
		tk_text_write(out, names[side], TK_ESCAPE_PLAIN);
		fputs(", ", out);
		tk_diff_print_side(diff, side, out);
		fputc('\n', out);
	}
	fputs("Verdict ", out);
	tk_diff_print_verdict(diff, out);
	fputc('\n', out);
	for (size_t i = 0; i < diff->culprit_count; i++)
		print_name(&diff->culprits[i],
		           fprintf(out, "%-8s%+5.1f%%  ", i ? "" : "Blame", diff->culprits[i].blame), out);
}

void tk_diff_print_table(const struct tk_diff *diff, const char *const names[2], size_t limit,
                         FILE *out)
{
	int width = shows_amounts(diff) ? 9 : 6;

	print_head(diff, names, out);
	fprintf(out, "\n%*s%*s\n", 2 * width + 2, "Self", 3 * width + 8, "Total");
	for (int i = 0; i < 2; i++)
		fprintf(out, " %*s %*s %*s   ", width, "before", width + 1, "after", width + 1, "change");
	fputs("Function\n", out);
	for (size_t i = 0; i < TK_MIN(limit, diff->changes.len); i++) {
		const struct tk_change *change = &diff->changes.at[i];
		const struct tk_shift *shifts[] = { &change->self, &change->total };
		int taken = 0;

		for (size_t n = 0; n < TK_COUNT(shifts); n++) {
			struct tk_shift_text text = tk_shift_text(diff, shifts[n]);

			taken += fprintf(out, " %*s %*s %*s%c  ", width, text.cells[0].text, width + 1,
			                 text.cells[1].text, width + 1, text.cells[2].text,
			                 shifts[n]->is_noise ? '~' : ' ');
		}
		print_name(change, taken, out);
	}
	fputc('\n', out);
	tk_diff_print_limits(diff, out);
}

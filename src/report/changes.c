#include "report/changes.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

void tk_diff_print_json(const struct tk_diff *diff, size_t limit, FILE *out)
{
	fprintf(out, "{\n  \"before\": %" PRIu64 ",\n  \"after\": %" PRIu64 ",\n  \"unit\": ",
	        diff->wholes[0], diff->wholes[1]);
	tk_text_write_json(out, diff->ranking.tree.unit);
	fprintf(out, ",\n  \"exact\": %s", diff->is_exact ? "true" : "false");
	fprintf(out,
	        ",\n  \"absolute\": %s,\n  \"threshold\": %.4f,\n  \"ticks_per_value\": %g,\n  "
	        "\"fewest_ticks\": %d,\n  "
	        "\"functions\": [",
	        diff->is_absolute ? "true" : "false", diff->threshold, diff->ticks_per_value,
	        TK_FEWEST_TESTED);
	for (size_t i = 0; i < TK_MIN(limit, diff->changes.len); i++) {
		const struct tk_change *change = &diff->changes.at[i];
		const struct tk_shift *shifts[] = { &change->self, &change->total };

		fputs(i ? ",\n    {\"name\": " : "\n    {\"name\": ", out);
		tk_text_write_json(out, change->function->name);
		fprintf(out, ", \"note\": \"%s\"", tk_change_note(change));
		for (size_t n = 0; n < TK_COUNT(shifts); n++)
			fprintf(
				out,
				", \"%s\": {\"before\": %.3f, \"after\": %.3f, \"change\": %.3f, \"is_noise\": %s}",
				n ? "total" : "self", shifts[n]->before, shifts[n]->after,
				shifts[n]->after - shifts[n]->before, shifts[n]->is_noise ? "true" : "false");
		fputc('}', out);
	}
	fputs("\n  ]\n}\n", out);
}

static void print_side(const char *label, const char *name, const struct tk_diff *diff, int side,
                       FILE *out)
{
	fprintf(out, "%-8s", label);
	tk_text_write(out, name, TK_ESCAPE_PLAIN);
	if (strcmp(diff->ranking.tree.unit, TK_UNIT_BYTES) == 0) {
		fprintf(out, ", %s", tk_bytes_text(diff->wholes[side]).text);
	} else {
		fprintf(out, ", %s ", tk_grouped(diff->wholes[side]).text);
		tk_text_write(out, diff->ranking.tree.unit, TK_ESCAPE_PLAIN);
	}
	if (side && diff->wholes[0])
		fprintf(out, " (%+.1f%%)", tk_percent(diff->wholes[1], diff->wholes[0]) - 100);
	fputc('\n', out);
}

static void print_bytes(const struct tk_shift *shift, uint64_t whole, FILE *out)
{
	uint64_t before = (uint64_t)fmin(round(shift->before * (double)whole / 100), 0x1p63);
	uint64_t after = (uint64_t)fmin(round(shift->after * (double)whole / 100), 0x1p63);
	__auto_type change = tk_bytes_text(TK_MAX(before, after) - TK_MIN(before, after));

	fprintf(out, " %9s %9s %*c%s%c  ", tk_bytes_text(before).text, tk_bytes_text(after).text,
	        10 - (int)strlen(change.text), after < before ? '-' : '+', change.text,
	        shift->is_noise ? '~' : ' ');
}

static void print_share(const struct tk_shift *shift, FILE *out)
{
	fprintf(out, " %5.1f%%  %5.1f%%  %+6.1f%c  ", shift->before, shift->after,
	        shift->after - shift->before, shift->is_noise ? '~' : ' ');
}

void tk_diff_print_table(const struct tk_diff *diff, char **names, size_t limit, FILE *out)
{
	bool in_bytes =
		diff->is_absolute && diff->wholes[0] && strcmp(diff->ranking.tree.unit, TK_UNIT_BYTES) == 0;
	int width = in_bytes ? 9 : 6;
	size_t real = 0;

	print_side("Before", names[0], diff, 0, out);
	print_side("After", names[1], diff, 1, out);
	fprintf(out, "\n%*s%*s\n", in_bytes ? 20 : 14, "Self", in_bytes ? 34 : 26, "Total");
	for (int i = 0; i < 2; i++)
		fprintf(out, " %*s %*s %*s   ", width, "before", width + !in_bytes, "after", width + 1,
		        "change");
	fputs("Function\n", out);
	for (size_t i = 0; i < diff->changes.len; i++) {
		const struct tk_change *change = &diff->changes.at[i];
		const struct tk_shift *shifts[] = { &change->self, &change->total };
		const char *note = tk_change_note(change);

		real += !change->self.is_noise || !change->total.is_noise;
		if (i >= limit)
			continue;
		for (size_t n = 0; n < TK_COUNT(shifts); n++)
			in_bytes ? print_bytes(shifts[n], diff->wholes[0], out) : print_share(shifts[n], out);
		tk_text_write(out, change->function->name, TK_ESCAPE_PLAIN);
		fprintf(out, *note ? "  (%s)\n" : "%s\n", note);
	}
	if (diff->is_exact)
		fprintf(out,
		        "\nEvery event was counted, so ~ marks no change. Functions that changed: %zu.\n",
		        real);
	else
		fprintf(
			out,
			"\n~ marks a change within sampling noise. Functions that changed beyond it: %zu.\n",
			real);
}

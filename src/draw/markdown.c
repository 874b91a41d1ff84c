/* A summary or a verdict as Markdown, for a pull request. Names go in code spans, so that they stay
 * text. */
#include "format/format.h"
#include "profile/describe.h"
#include "report/changes.h"
#include "report/own_lines.h"
#include "report/summary.h"

#define MOST_ROWS 15
#define MOST_LINES 8

static void write_fence(FILE *out, size_t len)
{
	while (len--)
		fputc('`', out);
}

/* A table ends a cell at a bar even inside a code span, unless that is escaped. */
static void write_code(FILE *out, const char *text, bool is_in_table)
{
	tk_auto(tk_buffer_clear) struct tk_buffer plain = { 0 };
	size_t longest = 0;

	tk_text_add_plain(&plain, *text ? text : " ");
	for (const char *at = tk_buffer_string(&plain); (at = strchr(at, '`')); at += strspn(at, "`"))
		longest = TK_MAX(longest, strspn(at, "`"));
	write_fence(out, longest + 1);
	fputs(longest ? " " : "", out);
	for (const char *at = tk_buffer_string(&plain); *at; at++) {
		if (*at == '|' && is_in_table)
			fputc('\\', out);
		fputc(*at, out);
	}
	fputs(longest ? " " : "", out);
	write_fence(out, longest + 1);
}

static void write_name(FILE *out, const struct tk_ranked *function)
{
	fputs("| ", out);
	if (*function->group) {
		write_code(out, function->group, true);
		fputs(": ", out);
	}
	write_code(out, function->short_name, true);
}

static void write_changes(const struct tk_diff *diff, FILE *out)
{
	fputs(
		"\n| Function | Total before | After | Change | Change of self |\n|---|--:|--:|--:|--:|\n",
		out);
	for (size_t i = 0; i < TK_MIN(diff->changes.len, MOST_ROWS); i++) {
		const struct tk_change *change = &diff->changes.at[i];
		struct tk_shift_text total = tk_shift_text(diff, &change->total);
		const char *note =
			diff->culprit_count && change->blame > 0 ? "**to blame**" : tk_change_note(change);

		write_name(out, change->function);
		fprintf(
			out, "%s%s | %s | %s | %s%s | %s%s |\n", *note ? " " : "", note, total.cells[0].text,
			total.cells[1].text, total.cells[2].text, change->total.is_noise ? " ~" : "",
			tk_shift_text(diff, &change->self).cells[2].text, change->self.is_noise ? " ~" : "");
	}
}

static void write_verdict(const struct tk_diff *diff, FILE *out)
{
	fputs("**Verdict: ", out);
	tk_diff_print_verdict(diff, out);
	fputs("**\n\n```\n", out);
	for (int side = 0; side < 2; side++) {
		fputs(side ? "After   " : "Before  ", out);
		tk_diff_print_side(diff, side, out);
		fputc('\n', out);
	}
	fputs("```\n", out);
	write_changes(diff, out);
	fputc('\n', out);
	tk_diff_print_limits(diff, out);
}

static void write_lines(const struct tk_listing *listing, const tk_own_lines *lines, FILE *out)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (lines->len)
		fputs("\n| My code, with the libraries that it calls | Share | Amount |\n|---|--:|--:|\n",
		      out);
	for (size_t i = 0; i < TK_MIN(lines->len, MOST_LINES); i++, text.len = 0) {
		uint64_t value = lines->at[i].value;

		tk_add_own_line(&text, listing->profile, &lines->at[i]);
		fputs("| ", out);
		write_code(out, tk_buffer_string(&text), true);
		fprintf(out, " | %.1f%% | %s |\n", tk_share(value, listing->whole),
		        tk_weight_text(&listing->lens, tk_listing_weight(listing, value)).text);
	}
}

static bool write_summary(const struct tk_profile *profile, const struct tk_view *view, FILE *out,
                          struct tk_error *err)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { 0 };
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	tk_auto(tk_vec_clear) tk_own_lines lines = { 0 };

	if (!tk_summary_build(&summary, profile, view, err) ||
	    !tk_ranking_build(&ranking, profile, view, err) ||
	    !tk_find_own_lines(&lines, &summary.listing, err))
		return false;
	struct tk_listing listing = summary.listing;
	listing.out = out;
	listing.limit = MOST_LINES;
	fputs("```\n", out);
	tk_summary_print_facts(&summary, out);
	if ((summary.has_memory && !tk_list_memory(&listing, err)) ||
	    (tk_metric_mode(summary.metric) != TK_MODE_CPU && !tk_list_waits(&listing, err)) ||
	    !tk_list_repeated_markers(&listing, err))
		return false;
	fputs("```\n", out);
	write_lines(&listing, &lines, out);
	fputs("\n| Function | Self | Total |\n|---|--:|--:|\n", out);
	for (size_t i = 0; i < TK_MIN(ranking.functions.len, MOST_ROWS); i++) {
		const struct tk_ranked *function = &ranking.functions.at[i];

		write_name(out, function);
		fprintf(out, " | %.1f%% | %.1f%% |\n", tk_share(function->self, ranking.whole),
		        tk_share(function->total, ranking.whole));
	}
	return true;
}

static bool write_markdown(const struct tk_profile *profile, const struct tk_write_options *options,
                           FILE *out, struct tk_error *err)
{
	fputs("### ", out);
	write_code(out, tk_format_title(profile, options), false);
	fputs("\n\n", out);
	if (!options->diff)
		return write_summary(profile, &options->view, out, err);
	write_verdict(options->diff, out);
	return true;
}

const struct tk_format tk_format_markdown = {
	.name = "markdown",
	.extension = ".md",
	.shows_comparison = true,
	.write = write_markdown,
};

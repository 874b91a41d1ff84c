#include "report/own_lines.h"

#include "profile/describe.h"
#include "report/lists.h"

#define LEAST_TELLING_PERCENT 1

/* Where a node's time is charged. */
struct charge {
	uint32_t caption; /* of the own line, or 0 */
	uint32_t callee;  /* the first function after it that is not the user's, or 0 */
};

/* A closure that is written on the line that calls it belongs to that line. */
static struct charge charge_after(const struct tk_lens *lens, const struct tk_tree *tree,
                                  struct charge outer, uint32_t caption)
{
	const struct tk_profile *profile = lens->profile;
	const struct tk_frame *frame = &profile->frames.at[tree->captions.at[caption].frame];
	const struct tk_frame *before = &profile->frames.at[tree->captions.at[outer.caption].frame];

	if (!frame->function)
		return outer;
	if (!tk_lens_is_mine(lens, frame->function) ||
	    profile->functions.at[frame->function].flags & TK_FUNCTION_UNNAMED)
		return (struct charge){ outer.caption,
			                    outer.callee ?: tk_same_function(profile, frame->function) };
	bool is_same_line = frame->line && frame->line == before->line && frame->file == before->file;
	return is_same_line ? outer : (struct charge){ caption };
}

bool tk_find_own_lines(tk_own_lines *lines, const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(tk_sums_clear) struct tk_sums sums = { 0 };
	tk_auto(tk_sums_clear) struct tk_sums calls = { 0 }; /* by one of those, and callee */
	struct tk_view view = tk_listing_view(listing);

	view.lines = true;
	view.annotate = false;
	if (!tk_tree_build(&tree, listing->profile, &view, err))
		return false;
	tk_auto_free struct charge *path = calloc((size_t)tree.max_depth + 1, sizeof(*path));
	for (size_t i = 1; path && i < tree.nodes.len; i++) {
		const struct tk_node *node = &tree.nodes.at[i];
		struct charge charge = path[node->depth - 1];

		for (uint32_t call = node->first; call <= node->last; call++)
			charge = charge_after(&listing->lens, &tree, charge, tree.call_captions[call]);
		path[tk_call_depth(node, node->last)] = charge;
		if (node->self && charge.caption)
			tk_sums_add(&calls, tk_sums_add(&sums, charge.caption, 0, 0, node->self), charge.callee,
			            0, node->self);
	}
	tk_auto_free uint32_t *callees = calloc(sums.keys.len + 1, sizeof(*callees));
	if (!path || !callees || calls.failed || !tk_sums_rank(&sums) ||
	    !tk_vec_reserve(lines, sums.ranked.len))
		return tk_fail_memory(err);
	for (size_t id = 1; id < calls.keys.len; id++) {
		if (calls.weights.at[id] > sums.weights.at[calls.keys.at[id].a] / 2)
			callees[calls.keys.at[id].a] = calls.keys.at[id].b;
	}
	for (size_t i = 0; i < sums.ranked.len; i++) {
		uint32_t id = sums.ranked.at[i];

		lines->at[lines->len++] = (struct tk_own_line){ tree.captions.at[sums.keys.at[id].a].frame,
			                                            callees[id], sums.weights.at[id] };
	}
	return true;
}

void tk_add_own_line(struct tk_buffer *text, const struct tk_profile *profile,
                     const struct tk_own_line *line)
{
	tk_add_frame_name(text, profile, line->frame, true);
	if (line->callee)
		tk_buffer_printf(text, " → %s", tk_function_short_name(profile, line->callee));
}

/* The file and the line come first, so that a cut never takes them. */
static void print_text(const struct tk_listing *listing, const tk_own_lines *lines, size_t count)
{
	const struct tk_profile *profile = listing->profile;
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	FILE *out = listing->out;
	uint64_t rest = listing->whole;

	fputs("\n" TK_AMOUNT_HEADINGS "My code, with the libraries that it calls\n", out);
	for (size_t i = 0; i < count; i++, text.len = 0) {
		const struct tk_frame *frame = &profile->frames.at[lines->at[i].frame];
		const char *file = tk_basename(tk_profile_text(profile, frame->file));
		int taken = tk_listing_print_amount(listing, lines->at[i].value);

		if (*file && frame->line) {
			tk_text_write(out, file, TK_ESCAPE_PLAIN);
			taken += (int)tk_text_length(file) + fprintf(out, ":%u  ", frame->line);
		}
		tk_buffer_add_string(&text, tk_function_short_name(profile, frame->function));
		if (lines->at[i].callee)
			tk_buffer_printf(&text, " → %s", tk_function_short_name(profile, lines->at[i].callee));
		tk_listing_print_name(listing, taken, tk_buffer_string(&text));
		fputc('\n', out);
	}
	for (size_t i = 0; i < lines->len; i++)
		rest -= lines->at[i].value;
	if (tk_percent(rest, listing->whole) >= LEAST_TELLING_PERCENT) {
		tk_listing_print_amount(listing, rest);
		fputs("(with none of my code on the stack)\n", out);
	}
}

static void print_json(const struct tk_listing *listing, const tk_own_lines *lines, size_t count)
{
	const struct tk_profile *profile = listing->profile;

	tk_listing_begin_list(listing, "lines");
	for (size_t i = 0; i < count; i++) {
		const struct tk_own_line *line = &lines->at[i];
		const struct tk_frame *frame = &profile->frames.at[line->frame];

		tk_listing_begin_row(listing, i, tk_function_full_name(profile, frame->function),
		                     line->value);
		tk_listing_add_text(listing, "file", tk_profile_text(profile, frame->file));
		fprintf(listing->out, ", \"line\": %u", frame->line);
		tk_listing_add_text(listing, "callee",
		                    line->callee ? tk_function_full_name(profile, line->callee) : "");
	}
	tk_listing_end_list(listing, count);
}

bool tk_list_own_lines(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_own_lines lines = { 0 };

	if (listing->limit && !tk_find_own_lines(&lines, listing, err))
		return false;
	(listing->as_json ? print_json : print_text)(listing, &lines,
	                                             TK_MIN(lines.len, listing->limit));
	if (!lines.len && !listing->as_json)
		fputs("\nNo function is known to be yours. Say which are with --mine REGEX.\n",
		      listing->out);
	return true;
}

bool tk_list_telling_lines(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_own_lines lines = { 0 };
	bool tells = false;
	size_t count = 0;

	if (!tk_find_own_lines(&lines, listing, err))
		return false;
	for (; count < TK_MIN(lines.len, listing->limit) &&
	       tk_percent(lines.at[count].value, listing->whole) >= LEAST_TELLING_PERCENT;
	     count++)
		tells |= lines.at[count].callee || listing->profile->frames.at[lines.at[count].frame].line;
	if (tells)
		print_text(listing, &lines, count);
	return true;
}

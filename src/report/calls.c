/* The listings of who calls whom: whole stacks, the tree, and the callers of a function. */
#include <math.h>

#include "profile/describe.h"
#include "report/branches.h"
#include "report/lists.h"
#include "report/subjects.h"
#include "report/sums.h"

#define MOST_INDENT 60
/* With no --depth, callers go as deep as fits in this many rows. */
#define MOST_CALLER_ROWS 30

static void print_stack(const struct tk_listing *listing, const struct tk_tree *tree,
                        const tk_ids *captions, size_t index, uint64_t value)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	for (size_t i = 0; i < captions->len; i++) {
		if (listing->as_json)
			tk_buffer_printf(&name, "%s%s", i ? ";" : "",
			                 tk_tree_name(tree, captions->at[captions->len - 1 - i]));
		else
			tk_buffer_printf(&name, "%s%s", i ? " < " : "",
			                 tk_tree_short_name(tree, captions->at[i]));
	}
	if (!listing->as_json) {
		tk_listing_print_name(listing, tk_listing_print_amount(listing, value),
		                      tk_buffer_string(&name));
		fputc('\n', listing->out);
		return;
	}
	tk_listing_begin_row(listing, index, tk_buffer_string(&name), value);
	fputs(", \"frames\": [", listing->out);
	for (size_t i = captions->len; i--;) {
		tk_text_write_json(listing->out, tk_tree_name(tree, captions->at[i]));
		fputs(i ? ", " : "", listing->out);
	}
	fputc(']', listing->out);
}

static bool add_leaves(const struct tk_tree *tree, tk_flows *flows)
{
	for (uint32_t id = 1; id < tree->nodes.len; id++) {
		uint64_t self = tree->nodes.at[id].self;

		if (self && !tk_vec_push(flows, (struct tk_flow){ ~self, id, self }))
			return false;
	}
	return true;
}

bool tk_list_stacks(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(tk_vec_clear) tk_flows leaves = { 0 };
	tk_auto(tk_vec_clear) tk_ids captions = { 0 };
	struct tk_view view = tk_listing_view(listing);

	if (!tk_tree_build(&tree, listing->profile, &view, err))
		return false;
	tk_auto_free uint32_t *parents = tk_tree_parents(&tree);
	if (!parents || !add_leaves(&tree, &leaves) || !tk_vec_sort_by_key(&leaves) ||
	    !tk_vec_reserve(&captions, (size_t)tree.max_depth + 1))
		return tk_fail_memory(err);
	size_t count = TK_MIN(leaves.len, listing->limit);
	if (listing->as_json)
		tk_listing_begin_list(listing, "stacks");
	else
		fputs("\n" TK_AMOUNT_HEADINGS "Stack, from the running function\n", listing->out);
	for (size_t i = 0; i < count; i++, captions.len = 0) {
		for (uint32_t node = leaves.at[i].node; node; node = parents[node])
			captions.at[captions.len++] = tree.nodes.at[node].caption;
		print_stack(listing, &tree, &captions, i, leaves.at[i].value);
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	return true;
}

static uint64_t least_of(const struct tk_listing *listing, uint64_t whole)
{
	return (uint64_t)fmin(ceil((double)whole * listing->least_percent / 100), 0x1p63);
}

static void print_indented(const struct tk_listing *listing, int taken, uint32_t depth,
                           const char *name)
{
	if (depth >= MOST_INDENT)
		taken += fprintf(listing->out, "  %*u  ", MOST_INDENT - 2, depth + 1);
	else
		taken += fprintf(listing->out, "  %*s", (int)depth, "");
	tk_listing_print_name(listing, taken, name);
	fputc('\n', listing->out);
}

static void print_tree(const struct tk_listing *listing, const struct tk_tree *tree,
                       const tk_branches *branches)
{
	FILE *out = listing->out;

	if (listing->as_json)
		tk_listing_begin_list(listing, "tree");
	else
		fputs(listing->is_inverted ? "  Share  Function, and below it its callers\n"
		                           : "  Total    Self  Function\n",
		      out);
	for (size_t i = 0; i < branches->len; i++) {
		const struct tk_branch *branch = &branches->at[i];

		if (listing->as_json) {
			tk_listing_begin_row(listing, i, tk_tree_name(tree, branch->caption), branch->value);
			fprintf(out, ", \"depth\": %u", branch->depth);
			if (!listing->is_inverted)
				tk_listing_add_amount(listing, "self", branch->rest);
			continue;
		}
		int taken = fprintf(out, " %5.1f%%", tk_percent(branch->value, listing->whole));
		if (!listing->is_inverted)
			taken += fprintf(out, "  %5.1f%%", tk_percent(branch->rest, listing->whole));
		print_indented(listing, taken, branch->depth, tk_tree_short_name(tree, branch->caption));
	}
	if (listing->as_json)
		tk_listing_end_list(listing, branches->len);
}

bool tk_list_tree(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(tk_vec_clear) tk_branches branches = { 0 };
	tk_auto(tk_vec_clear) tk_flows flows = { 0 };
	struct tk_view view = tk_listing_view(listing);
	bool is_inverted = listing->is_inverted;

	view.split = is_inverted ? view.split : listing->lens.view.split;
	if (!tk_tree_build(&tree, listing->profile, &view, err))
		return false;
	tk_auto_free uint32_t *links = (is_inverted ? tk_tree_parents : tk_tree_ends)(&tree);
	struct tk_branching how = { &tree, is_inverted ? links : NULL, links,
		                        .least_value = least_of(listing, listing->whole),
		                        .depth = listing->depth ?: SIZE_MAX };
	if (!links ||
	    !(is_inverted ? add_leaves(&tree, &flows)
	                  : tk_flow_on(&how, (struct tk_flow){ 0 }, &flows)) ||
	    !tk_branches_build(&branches, &how, &flows))
		return tk_fail_memory(err);
	print_tree(listing, &tree, &branches);
	return true;
}

/* One function's callers or callees. */
struct neighbours {
	tk_branches branches;
	uint64_t none; /* the cost that has no such neighbour */
};

static void neighbours_clear(struct neighbours *neighbours)
{
	tk_vec_clear(&neighbours->branches);
}

static bool is_call_of(const struct tk_listing *listing, const struct tk_tree *tree, uint32_t node,
                       uint32_t function)
{
	return tk_same_function(listing->profile,
	                        tree->captions.at[tree->nodes.at[node].caption].function) == function;
}

/* In a recursion the outermost call has the callers, and the innermost the callees. */
static bool find_neighbours(struct neighbours *found, const struct tk_listing *listing,
                            const struct tk_tree *tree, const struct tk_subject *subject,
                            bool are_callers)
{
	tk_auto_free uint32_t *parents = tk_tree_parents(tree);
	tk_auto_free uint32_t *ends = tk_tree_ends(tree);
	tk_auto_free uint64_t *values = calloc(tree->nodes.len, sizeof(*values));
	tk_auto(tk_vec_clear) tk_flows flows = { 0 };
	struct tk_branching how = {
		tree,   are_callers ? parents : NULL,      ends,
		values, least_of(listing, subject->total), listing->depth ?: (are_callers ? SIZE_MAX : 1)
	};
	bool ok = parents && ends && values;

	for (uint32_t id = (uint32_t)tree->nodes.len; ok && --id;) {
		values[id] = is_call_of(listing, tree, id, subject->function)
		                 ? 0
		                 : values[id] + tree->nodes.at[id].self;
		values[parents[id]] += values[id];
	}
	for (uint32_t id = 1; ok && id < tree->nodes.len; id++) {
		if (!is_call_of(listing, tree, id, subject->function))
			continue;
		ok = tk_flow_on(&how, (struct tk_flow){ .node = id, .value = tree->nodes.at[id].total },
		                &flows);
		id = are_callers ? ends[id] - 1 : id;
	}
	found->none = subject->total;
	for (size_t i = 0; i < flows.len; i++)
		found->none -= flows.at[i].value;
	return ok && tk_branches_build(&found->branches, &how, &flows);
}

/* The number of levels that fit. */
static size_t fitting_depth(const tk_branches *branches)
{
	size_t counts[MOST_CALLER_ROWS + 1] = { 0 };
	size_t depth = 1;

	for (size_t i = 0; i < branches->len; i++)
		counts[TK_MIN(branches->at[i].depth, MOST_CALLER_ROWS)]++;
	for (size_t rows = counts[0];
	     depth < MOST_CALLER_ROWS && rows + counts[depth] <= MOST_CALLER_ROWS;)
		rows += counts[depth++];
	return depth;
}

static void print_neighbour(const struct tk_listing *listing, const struct tk_subject *subject,
                            uint64_t value, uint32_t depth, const char *name)
{
	print_indented(listing, fprintf(listing->out, "   %5.1f%%", tk_percent(value, subject->total)),
	               depth, name);
}

static void print_neighbours(const struct tk_listing *listing, const struct tk_tree *tree,
                             const struct tk_subject *subject, const struct neighbours *found)
{
	size_t depth = listing->depth ?: fitting_depth(&found->branches);
	uint64_t none = found->none;
	bool has_more = false;

	for (size_t i = 0; i < found->branches.len; i++) {
		const struct tk_branch *branch = &found->branches.at[i];

		if (!branch->depth && none > branch->value) {
			print_neighbour(listing, subject, none, 0, "(nothing)");
			none = 0;
		}
		has_more |= branch->depth >= depth;
		if (branch->depth < depth)
			print_neighbour(listing, subject, branch->value, branch->depth,
			                tk_tree_short_name(tree, branch->caption));
	}
	if (none)
		print_neighbour(listing, subject, none, 0, "(nothing)");
	if (has_more)
		fprintf(listing->out, "           (%zu deep: --depth 0 shows all)\n", depth);
}

static bool list_as_json(const struct tk_listing *listing, const struct tk_subjects *subjects,
                         bool are_callers)
{
	size_t count = 0;

	tk_listing_begin_list(listing, are_callers ? "callers" : "callees");
	for (size_t n = 0; n < subjects->list.len; n++) {
		const struct tk_subject *subject = &subjects->list.at[n];
		tk_auto(neighbours_clear) struct neighbours found = { 0 };

		if (!find_neighbours(&found, listing, &subjects->tree, subject, are_callers))
			return false;
		for (size_t i = 0; i < found.branches.len; i++) {
			const struct tk_branch *branch = &found.branches.at[i];

			tk_listing_begin_row(listing, count++, tk_tree_name(&subjects->tree, branch->caption),
			                     branch->value);
			tk_listing_add_text(listing, "function",
			                    tk_function_full_name(listing->profile, subject->function));
			fprintf(listing->out, ", \"depth\": %u, \"percent_of_function\": %.2f", branch->depth,
			        tk_percent(branch->value, subject->total));
		}
	}
	tk_listing_end_list(listing, count);
	return true;
}

bool tk_list_callers(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_subjects_clear) struct tk_subjects subjects = { 0 };
	struct tk_view view = tk_listing_view(listing);

	if (!tk_subjects_find(&subjects, listing, &view, err))
		return false;
	if (listing->as_json)
		return (list_as_json(listing, &subjects, true) &&
		        list_as_json(listing, &subjects, false)) ||
		       tk_fail_memory(err);
	for (size_t i = 0; i < 2 * subjects.list.len; i++) {
		tk_auto(neighbours_clear) struct neighbours found = { 0 };
		bool are_callers = i % 2 == 0;

		if (!find_neighbours(&found, listing, &subjects.tree, &subjects.list.at[i / 2],
		                     are_callers))
			return tk_fail_memory(err);
		fputs(are_callers && i ? "\n" : "", listing->out);
		if (are_callers)
			tk_subjects_print_heading(&subjects, listing, i / 2);
		fputs(are_callers ? "  called by\n" : "  calls\n", listing->out);
		print_neighbours(listing, &subjects.tree, &subjects.list.at[i / 2], &found);
	}
	return true;
}

/* The listings of who calls whom: whole stacks, and the tree. */
#include "report/branches.h"
#include "report/lists.h"
#include "report/sums.h"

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

		if (self &&
		    !tk_vec_push(flows, (struct tk_flow){ ~self, id, tree->nodes.at[id].last, self }))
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
		for (uint32_t node = leaves.at[i].node; node; node = parents[node]) {
			for (uint32_t call = tree.nodes.at[node].last; call >= tree.nodes.at[node].first;
			     call--)
				captions.at[captions.len++] = tree.call_captions[call];
		}
		print_stack(listing, &tree, &captions, i, leaves.at[i].value);
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	return true;
}

struct printer {
	const struct tk_listing *listing;
	const struct tk_tree *tree;
	size_t rows;
};

static void print_branch(void *context, const struct tk_branch *branch)
{
	struct printer *p = context;
	const struct tk_listing *listing = p->listing;
	FILE *out = listing->out;

	if (listing->as_json) {
		tk_listing_begin_row(listing, p->rows++, tk_tree_name(p->tree, branch->caption),
		                     branch->value);
		fprintf(out, ", \"depth\": %u", branch->depth);
		if (!listing->is_inverted)
			tk_listing_add_amount(listing, "self", branch->rest);
		return;
	}
	int taken = fprintf(out, " %5.1f%%", tk_percent(branch->value, listing->whole));
	if (!listing->is_inverted)
		taken += fprintf(out, "  %5.1f%%", tk_percent(branch->rest, listing->whole));
	tk_branch_print_name(listing, taken, branch->depth,
	                     tk_tree_short_name(p->tree, branch->caption));
}

bool tk_list_tree(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(tk_vec_clear) tk_flows flows = { 0 };
	struct printer printer = { listing, &tree };
	struct tk_view view = tk_listing_view(listing);
	bool is_inverted = listing->is_inverted;

	view.split = is_inverted ? view.split : listing->lens.view.split;
	if (!tk_tree_build(&tree, listing->profile, &view, err))
		return false;
	tk_auto_free uint32_t *links = (is_inverted ? tk_tree_parents : tk_tree_ends)(&tree);
	struct tk_branching how = { &tree, is_inverted ? links : NULL, links,
		                        .least_value = tk_branch_least(listing, listing->whole),
		                        .depth = listing->depth ?: SIZE_MAX };
	if (!links || !(is_inverted ? add_leaves(&tree, &flows)
	                            : tk_flow_on(&how, (struct tk_flow){ 0 }, &flows)))
		return tk_fail_memory(err);
	if (listing->as_json)
		tk_listing_begin_list(listing, "tree");
	else
		fputs(is_inverted ? "  Share  Function, and below it its callers\n"
		                  : "  Total    Self  Function\n",
		      listing->out);
	if (!tk_branches_walk(&how, &flows, print_branch, &printer))
		return tk_fail_memory(err);
	if (listing->as_json)
		tk_listing_end_list(listing, printer.rows);
	return true;
}

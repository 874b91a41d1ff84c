/* The listing of a function's callers and callees. */
#include "profile/describe.h"
#include "report/branches.h"
#include "report/lists.h"
#include "report/subjects.h"

/* With no --depth, callers go as deep as fits in this many rows. */
#define MOST_CALLER_ROWS 30

struct printer {
	const struct tk_listing *listing;
	const struct tk_tree *tree;
	const struct tk_subject *subject;
	size_t rows;   /* of the JSON */
	uint64_t none; /* the cost that has no such neighbour, until that has been printed */
	size_t depth;  /* the number of levels that are shown */
	bool has_more;
};

/* Where one function's callers or callees begin. */
struct neighbours {
	uint32_t *parents;
	uint32_t *ends;
	uint64_t *values;
	struct tk_branching how;
	tk_flows flows;
};

static void neighbours_clear(struct neighbours *neighbours)
{
	free(neighbours->parents);
	free(neighbours->ends);
	free(neighbours->values);
	tk_vec_clear(&neighbours->flows);
}

/* The node's first or last call of the subject, or 0. */
static uint32_t find_call(const struct printer *p, const struct tk_node *node, bool wants_first)
{
	for (uint32_t i = 0; i <= node->last - node->first; i++) {
		uint32_t call = wants_first ? node->first + i : node->last - i;
		uint32_t function = p->tree->captions.at[p->tree->call_captions[call]].function;

		if (tk_same_function(p->listing->profile, function) == p->subject->function)
			return call;
	}
	return 0;
}

/* In a recursion the outermost call has the callers. */
static bool find_callers(struct neighbours *found, const struct printer *p)
{
	for (uint32_t id = 1; id < p->tree->nodes.len;) {
		const struct tk_node *node = &p->tree->nodes.at[id];
		uint32_t call = find_call(p, node, true);

		if (call &&
		    !tk_flow_on(&found->how, (struct tk_flow){ 0, id, call, node->total }, &found->flows))
			return false;
		id = call ? found->ends[id] : id + 1;
	}
	return true;
}

/* The innermost has the callees, so a node counts only for the samples that pass no further one.
 * Those of its children are known before its own. */
static bool find_callees(struct neighbours *found, const struct printer *p)
{
	for (uint32_t id = (uint32_t)p->tree->nodes.len; --id;) {
		uint32_t call = find_call(p, &p->tree->nodes.at[id], false);
		uint64_t value = found->values[id] + p->tree->nodes.at[id].self;

		if (call && !tk_flow_on(&found->how, (struct tk_flow){ 0, id, call, value }, &found->flows))
			return false;
		found->values[id] = call ? 0 : value;
		found->values[found->parents[id]] += found->values[id];
	}
	return true;
}

static bool find_neighbours(struct neighbours *found, const struct printer *p, bool are_callers)
{
	found->parents = tk_tree_parents(p->tree);
	found->ends = tk_tree_ends(p->tree);
	found->values = calloc(p->tree->nodes.len, sizeof(*found->values));
	found->how = (struct tk_branching){ p->tree,
		                                are_callers ? found->parents : NULL,
		                                found->ends,
		                                found->values,
		                                tk_branch_least(p->listing, p->subject->total),
		                                p->listing->depth ?: (are_callers ? SIZE_MAX : 1) };
	return found->parents && found->ends && found->values &&
	       (are_callers ? find_callers : find_callees)(found, p);
}

static void count_branch(void *counts, const struct tk_branch *branch)
{
	((size_t *)counts)[branch->depth]++;
}

/* The number of levels that fit, or 0 when memory runs out. */
static size_t fitting_depth(const struct neighbours *found)
{
	struct tk_branching how = found->how;
	size_t counts[MOST_CALLER_ROWS] = { 0 };
	size_t depth = 1;

	how.depth = TK_MIN(how.depth, MOST_CALLER_ROWS);
	if (!tk_branches_walk(&how, &found->flows, count_branch, counts))
		return 0;
	for (size_t rows = counts[0];
	     depth < MOST_CALLER_ROWS && rows + counts[depth] <= MOST_CALLER_ROWS;)
		rows += counts[depth++];
	return depth;
}

static void print_share(const struct printer *p, uint64_t value, uint32_t depth, const char *name)
{
	tk_branch_print_name(
		p->listing, fprintf(p->listing->out, "   %5.1f%%", tk_percent(value, p->subject->total)),
		depth, name);
}

static void print_neighbour(void *context, const struct tk_branch *branch)
{
	struct printer *p = context;

	if (!branch->depth && p->none > branch->value) {
		print_share(p, p->none, 0, "(nothing)");
		p->none = 0;
	}
	p->has_more |= branch->depth >= p->depth;
	if (branch->depth < p->depth)
		print_share(p, branch->value, branch->depth, tk_tree_short_name(p->tree, branch->caption));
}

static bool print_neighbours(struct printer p, bool are_callers)
{
	tk_auto(neighbours_clear) struct neighbours found = { 0 };

	if (!find_neighbours(&found, &p, are_callers) ||
	    !(p.depth = p.listing->depth ?: fitting_depth(&found)))
		return false;
	p.none = p.subject->total;
	for (size_t i = 0; i < found.flows.len; i++)
		p.none -= found.flows.at[i].value;
	found.how.depth = TK_MIN(found.how.depth, p.depth + 1);
	fputs(are_callers ? "  called by\n" : "  calls\n", p.listing->out);
	if (!tk_branches_walk(&found.how, &found.flows, print_neighbour, &p))
		return false;
	if (p.none)
		print_share(&p, p.none, 0, "(nothing)");
	if (p.has_more)
		fprintf(p.listing->out, "           (%zu deep: --depth 0 shows all)\n", p.depth);
	return true;
}

static void print_neighbour_as_json(void *context, const struct tk_branch *branch)
{
	struct printer *p = context;
	const struct tk_listing *listing = p->listing;

	tk_listing_begin_row(listing, p->rows++, tk_tree_name(p->tree, branch->caption), branch->value);
	tk_listing_add_text(listing, "function",
	                    tk_function_full_name(listing->profile, p->subject->function));
	fprintf(listing->out, ", \"depth\": %u, \"percent_of_function\": %.2f", branch->depth,
	        tk_percent(branch->value, p->subject->total));
}

static bool list_as_json(const struct tk_listing *listing, const struct tk_subjects *subjects,
                         bool are_callers)
{
	struct printer p = { listing, &subjects->tree };

	tk_listing_begin_list(listing, are_callers ? "callers" : "callees");
	for (size_t i = 0; i < subjects->list.len; i++) {
		tk_auto(neighbours_clear) struct neighbours found = { 0 };

		p.subject = &subjects->list.at[i];
		if (!find_neighbours(&found, &p, are_callers) ||
		    !tk_branches_walk(&found.how, &found.flows, print_neighbour_as_json, &p))
			return false;
	}
	tk_listing_end_list(listing, p.rows);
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
	for (size_t i = 0; i < subjects.list.len; i++) {
		struct printer p = { listing, &subjects.tree, &subjects.list.at[i] };

		fputs(i ? "\n" : "", listing->out);
		tk_subjects_print_heading(&subjects, listing, i);
		if (!print_neighbours(p, true) || !print_neighbours(p, false))
			return tk_fail_memory(err);
	}
	return true;
}

#include "profile/verdict.h"

#include <math.h>
#include <string.h>

#include "base/pattern.h"

#define MOST_BLAMED 20
/* Of the largest real change, the part under which none is blamed. */
#define SMALLEST_PART 0.05
#define SMALLEST_VERDICT_PERCENT 1
#define SMALLEST_ELAPSED_PERCENT 5
#define USUAL_TOLERANCE_PERCENT 5
#define FEWEST_TICKS_FOR_SAME 200

struct candidate {
	uint64_t key; /* the order in which they are tried */
	struct tk_change *change;
	double growth;
};

struct search {
	const struct tk_diff *measure; /* which says whether amounts or shares count */
	double direction;              /* 1 for what grew, or -1 */
	struct tk_tree rest;           /* without the samples that are accounted for */
	TK_VEC(struct candidate) candidates;
};

static void search_clear(struct search *search)
{
	tk_vec_clear(&search->rest.nodes);
	tk_vec_clear(&search->candidates);
}

static double growth_of(const struct search *search, uint64_t before, uint64_t after)
{
	struct tk_shift shift = tk_diff_shift(search->measure, before, after);

	return search->direction * (shift.after - shift.before);
}

static bool has_grown(const struct search *search, struct tk_shift tested, uint64_t before,
                      uint64_t after)
{
	struct tk_shift shift =
		tk_diff_has_runs(search->measure) ? tested : tk_diff_shift(search->measure, before, after);

	return !shift.is_noise && growth_of(search, before, after) > 0;
}

/* A library's function, or the one that a program starts in, is blamed only for its own work. */
static bool add_candidate(struct search *search, struct tk_change *change)
{
	static const char *const entries[] = { "main",     "*.main",           "*::main", "<main>",
		                                   "<module>", "<top (required)>", NULL };
	const struct tk_ranked *row = change->function;
	bool is_mine =
		tk_lens_is_mine(&search->measure->lens, row->function) &&
		!(search->measure->lens.profile->functions.at[row->function].flags & TK_FUNCTION_UNNAMED);
	bool is_caller =
		(is_mine && !tk_matches_any(row->name, entries)) || row->kind == TK_KIND_RUNTIME_STATE;

	if (!has_grown(search, change->self, row->self_before, row->self) &&
	    !(is_caller && has_grown(search, change->total, row->total_before, row->total)))
		return true;
	uint64_t size = row->total / 4 + row->total_before / 4;
	return tk_vec_push(&search->candidates,
	                   (struct candidate){ (uint64_t)!is_caller << 63 | size, change,
	                                       growth_of(search, row->total_before, row->total) });
}

static bool has_caption(const struct tk_tree *tree, const struct tk_node *node, uint32_t caption)
{
	for (uint32_t call = node->first; call <= node->last; call++) {
		if (tree->call_captions[call] == caption)
			return true;
	}
	return false;
}

/* Takes out the samples that have the caption, and gives what then is left of each. */
static struct tk_cost *costs_without(struct tk_tree *tree, const uint32_t *parents,
                                     uint32_t caption)
{
	struct tk_node *nodes = tree->nodes.at;
	uint32_t taken_depth = UINT32_MAX;

	for (size_t id = 0; id < tree->nodes.len; id++) {
		if (nodes[id].depth <= taken_depth)
			taken_depth =
				id && has_caption(tree, &nodes[id], caption) ? nodes[id].depth : UINT32_MAX;
		if (taken_depth != UINT32_MAX)
			nodes[id].self = nodes[id].self_before = 0;
		nodes[id].total = nodes[id].self;
		nodes[id].total_before = nodes[id].self_before;
	}
	for (size_t id = tree->nodes.len; --id;) {
		nodes[parents[id]].total += nodes[id].total;
		nodes[parents[id]].total_before += nodes[id].total_before;
	}
	return tk_tree_costs(tree, NULL, tree->captions.len);
}

/* Adds what it blames to *net. */
static bool blame(struct tk_diff *diff, const struct tk_diff *measure, double direction,
                  double *net)
{
	const struct tk_tree *tree = &diff->ranking.tree;
	tk_auto(search_clear) struct search search = { measure, direction, *tree };
	tk_auto_free uint32_t *parents = tk_tree_parents(tree);
	double largest = 0;

	search.rest.nodes.raw = (struct tk_raw_vec){ 0 };
	bool ok = parents && tk_vec_resize(&search.rest.nodes, tree->nodes.len);
	for (size_t i = 0; ok && i < diff->changes.len; i++)
		ok = add_candidate(&search, &diff->changes.at[i]);
	if (!ok || !tk_vec_sort_by_key(&search.candidates))
		return false;
	memcpy(search.rest.nodes.at, tree->nodes.at, tree->nodes.len * sizeof(*tree->nodes.at));
	for (size_t i = 0; i < search.candidates.len; i++)
		largest = fmax(largest, search.candidates.at[i].growth);
	tk_auto_free struct tk_cost *costs = tk_tree_costs(tree, NULL, tree->captions.len);
	for (size_t i = 0, blamed = 0; costs && i < search.candidates.len && blamed < MOST_BLAMED;
	     i++) {
		const struct candidate *candidate = &search.candidates.at[i];
		uint32_t caption = candidate->change->function->caption;
		double left = growth_of(&search, costs[caption].total_before, costs[caption].total);

		if (left <= 0 || left < candidate->growth / 2 || left < largest * SMALLEST_PART ||
		    candidate->change->blame)
			continue;
		*net += candidate->change->blame = direction * left;
		blamed++;
		free(costs);
		costs = costs_without(&search.rest, parents, caption);
	}
	return costs;
}

/* What the functions say, where the whole does not. Shares always add up to no change. */
static double percent_by_functions(const struct tk_diff *diff, bool are_amounts, double grown,
                                   double saved)
{
	const struct tk_whole_change *whole = &diff->whole;
	double net = grown + saved;

	if (!are_amounts)
		return !diff->wants_shares && whole->percent < -2 * whole->error_percent ? saved : grown;
	return (net > 0 ? net - whole->percent : whole->percent - net) <=
	               3 * whole->error_percent + fabs(net) / 2
	           ? net
	           : 0;
}

static bool is_same(const struct tk_diff *diff)
{
	const struct tk_whole_change *whole = &diff->whole;
	double tolerance = diff->tolerance_percent ?: USUAL_TOLERANCE_PERCENT;
	double ticks = ((double)diff->wholes[0] + (double)diff->wholes[1]) * diff->ticks_per_value;

	if (!diff->is_exact && ticks < FEWEST_TICKS_FOR_SAME)
		return false;
	if (tk_diff_has_runs(diff))
		return fabs(whole->percent) + 2 * whole->error_percent <= tolerance && !diff->has_suspects;
	return diff->wants_shares || fabs(whole->percent) <= tolerance;
}

bool tk_give_verdict(struct tk_diff *diff)
{
	const struct tk_whole_change *whole = &diff->whole;
	struct tk_diff measure = *diff;
	double grown = 0;
	double saved = 0;

	measure.is_absolute |= whole->is_real;
	if (!blame(diff, &measure, 1, &grown) || !blame(diff, &measure, -1, &saved))
		return false;
	double percent = whole->is_real ? whole->percent
	                                : percent_by_functions(diff, measure.is_absolute, grown, saved);
	double smallest = fmin(diff->tolerance_percent ?: INFINITY, SMALLEST_VERDICT_PERCENT);
	diff->is_only_elapsed = fabs(percent) < smallest && diff->elapsed.is_real &&
	                        !tk_profile_fact_number(diff->lens.profile, TK_FACT_TIME_LIMITED) &&
	                        fabs(diff->elapsed.percent) >= SMALLEST_ELAPSED_PERCENT;
	diff->verdict_percent = diff->is_only_elapsed ? diff->elapsed.percent : percent;
	if (fabs(diff->verdict_percent) >= smallest)
		diff->verdict = diff->verdict_percent > 0 ? TK_SLOWER : TK_FASTER;
	else
		diff->verdict = is_same(diff) ? TK_SAME : TK_INCONCLUSIVE;
	return true;
}

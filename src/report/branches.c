#include "report/branches.h"

#include <math.h>

#define MOST_INDENT 60

/* A branch that has yet to be added, whose flows are a run of those of the walk. */
struct pending {
	uint64_t key; /* its value */
	size_t first;
	size_t end;
	size_t level_end; /* of the flows of its siblings too */
	uint32_t depth;
};

typedef TK_VEC(struct pending) pendings;

bool tk_flow_on(const struct tk_branching *how, struct tk_flow flow, tk_flows *next)
{
	const struct tk_node *nodes = how->tree->nodes.at;

	if (flow.call != (how->parents ? nodes[flow.node].first : nodes[flow.node].last)) {
		flow.call = how->parents ? flow.call - 1 : flow.call + 1;
		return !flow.value || tk_vec_push(next, flow);
	}
	if (how->parents) {
		flow.node = how->parents[flow.node];
		flow.call = nodes[flow.node].last;
		return !flow.node || tk_vec_push(next, flow);
	}
	for (uint32_t child = flow.node + 1; child < how->ends[flow.node]; child = how->ends[child]) {
		uint64_t value = how->values ? how->values[child] : nodes[child].total;

		if (value && !tk_vec_push(next, (struct tk_flow){ 0, child, nodes[child].first, value }))
			return false;
	}
	return true;
}

/* Moves the flows of a level to those of the walk, by caption. The widest branch goes on last. */
static bool push_level(const struct tk_branching *how, tk_flows *level, uint32_t depth,
                       tk_flows *flows, pendings *stack)
{
	tk_auto(tk_vec_clear) pendings siblings = { 0 };
	size_t start = flows->len;

	for (size_t i = 0; i < level->len; i++)
		level->at[i].key = how->tree->call_captions[level->at[i].call];
	if (!tk_vec_sort_by_key(level) || !tk_vec_resize(flows, start + level->len))
		return false;
	for (size_t first = 0, end = 0; first < level->len; first = end) {
		uint64_t value = 0;

		for (; end < level->len && level->at[end].key == level->at[first].key; end++) {
			flows->at[start + end] = level->at[end];
			value += level->at[end].value;
		}
		if (value >= how->least_value &&
		    !tk_vec_push(&siblings,
		                 (struct pending){ ~value, start + first, start + end, flows->len, depth }))
			return false;
	}
	level->len = 0;
	bool ok = tk_vec_sort_by_key(&siblings);
	while (ok && siblings.len)
		ok = tk_vec_push(stack, siblings.at[--siblings.len]);
	return ok;
}

bool tk_branches_walk(const struct tk_branching *how, const tk_flows *flows,
                      void (*visit)(void *context, const struct tk_branch *branch), void *context)
{
	tk_auto(tk_vec_clear) tk_flows level = { 0 };
	tk_auto(tk_vec_clear) tk_flows walk = { 0 };
	tk_auto(tk_vec_clear) pendings stack = { 0 };
	bool ok = true;

	for (size_t i = 0; ok && i < flows->len; i++)
		ok = tk_vec_push(&level, flows->at[i]);
	ok = ok && push_level(how, &level, 0, &walk, &stack);
	while (ok && stack.len) {
		struct pending next = stack.at[--stack.len];
		struct tk_branch branch = { (uint32_t)walk.at[next.first].key, next.depth, ~next.key,
			                        ~next.key };

		for (size_t i = next.first; ok && i < next.end; i++)
			ok = tk_flow_on(how, walk.at[i], &level);
		for (size_t i = 0; i < level.len; i++)
			branch.rest -= level.at[i].value;
		walk.len = next.level_end;
		if (next.depth + 1 >= how->depth)
			level.len = 0;
		visit(context, &branch);
		ok = ok && push_level(how, &level, next.depth + 1, &walk, &stack);
	}
	return ok;
}

uint64_t tk_branch_least(const struct tk_listing *listing, uint64_t whole)
{
	return (uint64_t)fmin(ceil((double)whole * listing->least_percent / 100), 0x1p63);
}

void tk_branch_print_name(const struct tk_listing *listing, int taken, uint32_t depth,
                          const char *name)
{
	if (depth >= MOST_INDENT)
		taken += fprintf(listing->out, "  %*u  ", MOST_INDENT - 2, depth + 1);
	else
		taken += fprintf(listing->out, "  %*s", (int)depth, "");
	tk_listing_print_name(listing, taken, name);
	fputc('\n', listing->out);
}

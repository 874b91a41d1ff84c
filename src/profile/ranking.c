#include "profile/ranking.h"

#include <string.h>

#include "base/buffer.h"

static int by_name(const struct tk_ranked *a, const struct tk_ranked *b)
{
	int order = strcmp(a->name, b->name);

	return order ?: TK_COMPARE(a->caption, b->caption) ?: strcmp(a->group, b->group);
}

static int by_self(const void *left, const void *right)
{
	const struct tk_ranked *a = left;
	const struct tk_ranked *b = right;

	if (a->self != b->self)
		return TK_COMPARE(b->self, a->self);
	return a->total != b->total ? TK_COMPARE(b->total, a->total) : by_name(a, b);
}

static int by_total(const void *left, const void *right)
{
	const struct tk_ranked *a = left;
	const struct tk_ranked *b = right;

	return a->total != b->total ? TK_COMPARE(b->total, a->total) : by_self(a, b);
}

/* Adds up the nodes of whole subtrees. `open_count` is by key and zeroed, and is left so. A call
 * below another with its key adds nothing to the total. */
static void add_costs(const struct tk_tree *tree, size_t first, size_t end, const uint32_t *keys,
                      uint32_t *open_count, uint32_t *path, struct tk_cost *costs)
{
	size_t depth = 0;

	for (size_t i = first; i < end; i++) {
		const struct tk_node *node = &tree->nodes.at[i];

		while (depth > node->depth - tree->nodes.at[first].depth)
			open_count[path[--depth]]--;
		for (uint32_t call = node->first; call <= node->last; call++) {
			uint32_t key = keys ? keys[tree->call_captions[call]] : tree->call_captions[call];

			if (!open_count[key]++) {
				costs[key].total += node->total;
				costs[key].total_before += node->total_before;
			}
			path[depth++] = key;
		}
		costs[path[depth - 1]].self += node->self;
		costs[path[depth - 1]].self_before += node->self_before;
	}
	while (depth)
		open_count[path[--depth]]--;
}

struct tk_cost *tk_tree_costs(const struct tk_tree *tree, const uint32_t *keys, size_t key_count)
{
	tk_auto_free uint32_t *open_count = calloc(key_count, sizeof(uint32_t));
	tk_auto_free uint32_t *path = calloc((size_t)tree->max_depth + 1, sizeof(uint32_t));
	struct tk_cost *costs = open_count && path ? calloc(key_count, sizeof(*costs)) : NULL;

	if (costs)
		add_costs(tree, 0, tree->nodes.len, keys, open_count, path, costs);
	return costs;
}

/* Moves the costs of that node's captions into rows. */
static bool add_rows(struct tk_ranking *ranking, const struct tk_node *node, const char *group,
                     struct tk_cost *costs)
{
	const struct tk_tree *tree = &ranking->tree;

	for (uint32_t call = node->first; call <= node->last; call++) {
		uint32_t id = tree->call_captions[call];
		const struct tk_caption *caption = &tree->captions.at[id];
		struct tk_cost cost = costs[id];

		if (!cost.total && !cost.total_before)
			continue;
		costs[id] = (struct tk_cost){ 0 };
		if (caption->kind != TK_KIND_THREAD &&
		    !tk_vec_push(&ranking->functions,
		                 (struct tk_ranked){ tk_tree_name(tree, id), tk_tree_short_name(tree, id),
		                                     group, id, caption->frame, caption->function,
		                                     caption->kind, cost.self, cost.total, cost.self_before,
		                                     cost.total_before }))
			return false;
	}
	return true;
}

/* A group is a node at that depth. Its name starts with those of the nodes above it. */
static bool add_groups(struct tk_ranking *ranking, uint32_t depth)
{
	struct tk_tree *tree = &ranking->tree;
	const struct tk_node *nodes = tree->nodes.at;
	tk_auto_free uint32_t *open_count = calloc(tree->captions.len, sizeof(uint32_t));
	tk_auto_free uint32_t *path = calloc((size_t)tree->max_depth + 1, sizeof(uint32_t));
	tk_auto_free struct tk_cost *costs = calloc(tree->captions.len, sizeof(*costs));
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	size_t name_lens[4] = { 0 }; /* by depth */
	bool ok = open_count && path && costs;

	for (size_t first = 0, end = 1; ok && first < tree->nodes.len; first = end++) {
		if (first) {
			name.len = name_lens[nodes[first].depth - 1];
			tk_buffer_printf(&name, "%s%s", name.len ? " " : "",
			                 tk_tree_name(tree, tree->call_captions[nodes[first].first]));
			name_lens[nodes[first].depth] = name.len;
		}
		if (nodes[first].depth < depth)
			continue;
		while (end < tree->nodes.len && nodes[end].depth > depth)
			end++;
		uint32_t group = tk_strings_intern(&tree->names, tk_buffer_string(&name), name.len);
		add_costs(tree, first, end, NULL, open_count, path, costs);
		for (size_t i = first; ok && i < end; i++)
			ok = add_rows(ranking, &nodes[i], tk_strings_get(&tree->names, group), costs);
	}
	return ok;
}

bool tk_ranking_build(struct tk_ranking *ranking, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err)
{
	struct tk_view by_function = *view;

	by_function.parts_namesakes = true;
	by_function.split = view->split ?: TK_SPLIT_NONE;
	uint32_t depth = !!view->by_label + view->by_container + (by_function.split != TK_SPLIT_NONE);
	if (!tk_tree_build(&ranking->tree, profile, &by_function, err))
		return false;
	if (!add_groups(ranking, depth))
		return tk_fail_memory(err);
	ranking->whole = ranking->tree.nodes.at[0].total;
	tk_vec_sort(&ranking->functions, by_self);
	return true;
}

void tk_ranking_sort_by_total(struct tk_ranking *ranking)
{
	tk_vec_sort(&ranking->functions, by_total);
}

void tk_ranking_clear(struct tk_ranking *ranking)
{
	tk_tree_clear(&ranking->tree);
	tk_vec_clear(&ranking->functions);
	ranking->whole = 0;
}

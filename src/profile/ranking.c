#include "profile/ranking.h"

#include <string.h>

static int by_name(const struct tk_ranked *a, const struct tk_ranked *b)
{
	int order = strcmp(a->name, b->name);

	return order ? order : strcmp(a->binary, b->binary);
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

/* Adds up each caption's nodes. A node below another of its caption adds nothing to the total. */
static bool sum_by_caption(const struct tk_tree *tree, struct tk_ranked *sums)
{
	tk_auto_free uint32_t *open_count = calloc(tree->captions.len, sizeof(uint32_t));
	tk_auto_free uint32_t *path = calloc((size_t)tree->max_depth + 1, sizeof(uint32_t));
	size_t depth = 0;

	if (!open_count || !path)
		return false;
	for (size_t i = 0; i < tree->nodes.len; i++) {
		const struct tk_node *node = &tree->nodes.at[i];

		while (depth > node->depth)
			open_count[path[--depth]]--;
		sums[node->caption].self += node->self;
		sums[node->caption].self_before += node->self_before;
		if (!open_count[node->caption]++) {
			sums[node->caption].total += node->total;
			sums[node->caption].total_before += node->total_before;
		}
		path[depth++] = node->caption;
	}
	return true;
}

bool tk_ranking_build(struct tk_ranking *ranking, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err)
{
	struct tk_view by_function = *view;
	struct tk_tree *tree = &ranking->tree;
	size_t kept = 0;

	by_function.per_binary = !view->compares;
	by_function.by_state = by_function.by_wait = by_function.by_waker = false;
	if (!tk_tree_build(tree, profile, &by_function, err))
		return false;
	if (!tk_vec_resize(&ranking->functions, tree->captions.len) ||
	    !sum_by_caption(tree, ranking->functions.at))
		return tk_fail_memory(err);
	for (uint32_t id = 0; id < tree->captions.len; id++) {
		const struct tk_caption *caption = &tree->captions.at[id];
		uint32_t binary = profile->functions.at[caption->function].binary;
		struct tk_ranked ranked = ranking->functions.at[id];

		if (caption->kind == TK_KIND_THREAD)
			continue;
		ranked.name = tk_tree_name(tree, id);
		ranked.binary = tk_profile_text(profile, profile->binaries.at[binary].path);
		ranked.function = caption->function;
		ranked.kind = caption->kind;
		ranked.origin = caption->origin;
		ranked.package = tk_profile_package(profile, caption->function);
		ranking->functions.at[kept++] = ranked;
	}
	ranking->functions.len = kept;
	ranking->whole = tree->nodes.at[0].total;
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

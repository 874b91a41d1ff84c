/* Functions ranked by what they cost. One thread at a time. */
#pragma once

#include "profile/tree.h"

struct tk_cost {
	uint64_t self;
	uint64_t total;       /* a sample counts once, however deep the recursion */
	uint64_t self_before; /* these two are for a comparison */
	uint64_t total_before;
};

/* The costs of the nodes, by a key that each caption has, which is less than key_count. With no
 * keys, a caption's is its id. The caller frees it. */
struct tk_cost *tk_tree_costs(const struct tk_tree *tree, const uint32_t *keys, size_t key_count);

/* Strings are valid as long as the ranking. */
struct tk_ranked {
	const char *name;
	const char *short_name;
	const char *group; /* the thread or the label that the view starts its stacks with, or "" */
	uint32_t caption;  /* in the tree, which has the next three too */
	uint32_t frame;
	uint32_t function;
	uint32_t kind;
	uint64_t self;
	uint64_t total;
	uint64_t self_before;
	uint64_t total_before;
};

struct tk_ranking {
	struct tk_tree tree;
	TK_VEC(struct tk_ranked) functions;
	uint64_t whole;
};

/* Fills an empty ranking, by self. A function has a row for each of the view's groups. */
bool tk_ranking_build(struct tk_ranking *ranking, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err);
void tk_ranking_sort_by_total(struct tk_ranking *ranking);
void tk_ranking_clear(struct tk_ranking *ranking);

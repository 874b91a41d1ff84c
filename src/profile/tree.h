/* The call tree: samples summed by the names along their stacks, with inlined frames expanded.
 * Flame graphs, folded stacks and the function table are all walks over it. It is a flat array,
 * since stacks can be too deep to recurse over. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/view.h"

/* What a node shows. Many nodes share one. */
struct tk_caption {
	uint32_t name;       /* in the tree's strings */
	uint32_t short_name; /* likewise: for people, if the view parts namesakes */
	uint32_t frame;      /* one of the profile's that it stands for; 0 for a thread */
	uint32_t function;   /* of that frame */
	uint32_t kind;
};

struct tk_node {
	uint64_t self;
	uint64_t total;
	uint64_t self_before; /* these two are for a comparison */
	uint64_t total_before;
	uint32_t caption;
	uint32_t depth;
	bool inlined; /* in every sample */
};

/* Nodes are in preorder with siblings sorted by name. Node 0 is the whole profile. Below it are
 * the view's groups, of the kind TK_KIND_THREAD: labels, containers and threads, in that order.
 * Below those are the roots of stacks. */
struct tk_tree {
	struct tk_strings names;
	TK_VEC(struct tk_caption) captions;
	TK_VEC(struct tk_node) nodes;
	uint32_t max_depth;
	const char *unit; /* "samples", or the metric's; valid as long as the profile */
};

/* Fills an empty tree. */
bool tk_tree_build(struct tk_tree *tree, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err);
void tk_tree_clear(struct tk_tree *tree);

/* The least total that leaves at most max_nodes nodes. */
uint64_t tk_tree_threshold(const struct tk_tree *tree, size_t max_nodes);

/* Drops the nodes with a smaller total. Their callers keep their totals, and their `self`. */
void tk_tree_prune(struct tk_tree *tree, uint64_t least_total);

/* For each node, its parent; and the index after its last descendant. The caller frees them. */
uint32_t *tk_tree_parents(const struct tk_tree *tree);
uint32_t *tk_tree_ends(const struct tk_tree *tree);

static inline const char *tk_tree_short_name(const struct tk_tree *tree, uint32_t caption)
{
	return tk_strings_get(&tree->names, tree->captions.at[caption].short_name);
}

static inline const char *tk_tree_name(const struct tk_tree *tree, uint32_t caption)
{
	return tk_strings_get(&tree->names, tree->captions.at[caption].name);
}

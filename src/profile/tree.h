/* The call tree: samples summed by the names along their stacks, with inlined frames expanded.
 * Flame graphs, folded stacks and the function table are all walks over it. It is a flat array,
 * since stacks can be too deep to recurse over.
 *
 * A node is a row of calls (see calls.h) that all the same samples pass through, so there are
 * about as many nodes as distinct stacks, however deep those are. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/calls.h"

struct tk_node {
	uint64_t self;        /* of its last call; the others have none */
	uint64_t total;       /* of each of its calls */
	uint64_t self_before; /* these two are for a comparison */
	uint64_t total_before;
	/* Its calls are those from the first to the last, each under the one before. */
	uint32_t first;
	uint32_t last;
	uint32_t depth; /* of the first */
};

/* Nodes are in preorder, with siblings sorted by the names of their first calls. The whole profile,
 * which is node 0, and each of the view's groups are nodes of one call. */
struct tk_tree {
	struct tk_strings names;
	tk_captions captions;
	uint32_t *call_captions;
	tk_bits not_inlined; /* the calls that some sample has as a frame of their own */
	TK_VEC(struct tk_node) nodes;
	uint32_t max_depth; /* of any call */
	const char *unit;   /* "samples", or the metric's; valid as long as the profile */
};

/* Fills an empty tree. */
bool tk_tree_build(struct tk_tree *tree, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err);
/* Frees all but the names and the captions. */
void tk_tree_drop_nodes(struct tk_tree *tree);
void tk_tree_clear(struct tk_tree *tree);

/* For each node, its parent; and the index after its last descendant. The caller frees them. */
uint32_t *tk_tree_parents(const struct tk_tree *tree);
uint32_t *tk_tree_ends(const struct tk_tree *tree);

static inline uint32_t tk_call_depth(const struct tk_node *node, uint32_t call)
{
	return node->depth + (call - node->first);
}

static inline const char *tk_tree_short_name(const struct tk_tree *tree, uint32_t caption)
{
	return tk_strings_get(&tree->names, tree->captions.at[caption].short_name);
}

static inline const char *tk_tree_name(const struct tk_tree *tree, uint32_t caption)
{
	return tk_strings_get(&tree->names, tree->captions.at[caption].name);
}

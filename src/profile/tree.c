#include "profile/tree.h"

#include <string.h>

/* A node in the order of its calls, so after its parent. */
struct draft {
	struct tk_node node;
	uint32_t parent;
	uint32_t first_child;
	uint32_t next_sibling;
};

typedef TK_VEC(struct draft) drafts;

/* A node also ends where the paths part. Leaves a call's node as its rank in calls->ends. */
static bool cut_into_nodes(struct tk_calls *calls, drafts *all)
{
	const struct tk_trie *paths = &calls->paths;
	uint32_t count = (uint32_t)paths->values.len;
	bool ok = true;

	for (size_t i = 0; i < paths->parents.len; i++)
		ok &= tk_bits_add(&calls->ends, paths->parents.at[i]);
	if (!ok || !tk_vec_reserve(all, tk_bits_count(&calls->ends)))
		return false;
	all->at[all->len++] = (struct draft){ 0 };
	/* The last call of a chain is among them: a sample ends there, or a later chain begins. */
	for (uint32_t call = 1, first = 1; call < count; call++) {
		if (!tk_bits_have(&calls->ends, call))
			continue;
		uint32_t parent = tk_bits_rank(&calls->ends, tk_trie_parent(paths, first));
		const struct tk_node *above = &all->at[parent].node;

		all->at[all->len++] = (struct draft){
			{ .first = first, .last = call, .depth = tk_call_depth(above, above->last) + 1 }, parent
		};
		first = call + 1;
	}
	return true;
}

static void sum_up(const struct tk_calls *calls, const struct tk_lens *lens, drafts *all)
{
	for (size_t i = lens->view.first_sample; i < lens->view.end_sample; i++) {
		uint32_t call = calls->leaves[i - lens->view.first_sample];
		struct tk_node *leaf = &all->at[tk_bits_rank(&calls->ends, call)].node;

		*(i < lens->view.first_after_sample ? &leaf->self_before : &leaf->self) +=
			tk_lens_value(lens, &lens->profile->samples.at[i]);
	}
	for (size_t id = all->len; id-- > 0;) {
		struct draft *draft = &all->at[id];

		draft->node.total += draft->node.self;
		draft->node.total_before += draft->node.self_before;
		if (!id)
			break;
		all->at[draft->parent].node.total += draft->node.total;
		all->at[draft->parent].node.total_before += draft->node.total_before;
	}
}

struct sorted_caption {
	const char *name;
	uint32_t id;
};

static int by_name_descending(const void *left, const void *right)
{
	const struct sorted_caption *a = left;
	const struct sorted_caption *b = right;
	int order = strcmp(b->name, a->name);

	return order ? order : TK_COMPARE(b->id, a->id);
}

/* Links the nodes of each caption, then pushes them onto their parents' lists, last name first. */
static bool link_children_by_name(const struct tk_tree *tree, drafts *all)
{
	size_t count = tree->captions.len;
	tk_auto_free struct sorted_caption *sorted = calloc(count, sizeof(*sorted));
	tk_auto_free uint32_t *first_with_caption = calloc(count, sizeof(uint32_t));
	struct draft *at = all->at;

	if (!sorted || !first_with_caption)
		return false;
	for (uint32_t id = 0; id < count; id++)
		sorted[id] = (struct sorted_caption){ tk_tree_name(tree, id), id };
	qsort(sorted, count, sizeof(*sorted), by_name_descending);
	for (uint32_t id = 1; id < all->len; id++) {
		uint32_t caption = tree->call_captions[at[id].node.first];

		at[id].next_sibling = first_with_caption[caption];
		first_with_caption[caption] = id;
	}
	for (size_t i = 0; i < count; i++) {
		for (uint32_t id = first_with_caption[sorted[i].id], next; id; id = next) {
			next = at[id].next_sibling;
			at[id].next_sibling = at[at[id].parent].first_child;
			at[at[id].parent].first_child = id;
		}
	}
	return true;
}

static bool emit_in_preorder(struct tk_tree *tree, const drafts *all)
{
	const struct draft *at = all->at;
	uint32_t id = 0;

	if (!tk_vec_reserve(&tree->nodes, all->len))
		return false;
	do {
		const struct tk_node *node = &at[id].node;

		tree->nodes.at[tree->nodes.len++] = *node;
		tree->max_depth = TK_MAX(tree->max_depth, tk_call_depth(node, node->last));
		if (at[id].first_child) {
			id = at[id].first_child;
			continue;
		}
		while (id && !at[id].next_sibling)
			id = at[id].parent;
		id = at[id].next_sibling;
	} while (id);
	return true;
}

bool tk_tree_build(struct tk_tree *tree, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err)
{
	tk_auto(tk_calls_clear) struct tk_calls calls = { 0 };
	tk_auto(tk_vec_clear) drafts all = { 0 };
	struct tk_lens lens = tk_lens_of(profile, view);

	if (!tk_calls_build(&calls, &lens) || !cut_into_nodes(&calls, &all))
		return tk_fail_memory(err);
	sum_up(&calls, &lens, &all);
	tk_swap(tree->names, calls.names);
	tk_swap(tree->captions, calls.captions);
	tk_swap(tree->not_inlined, calls.not_inlined);
	tree->call_captions = tk_move(calls.paths.values.at);
	tree->unit = tk_lens_unit(&lens);
	tk_calls_clear(&calls);
	return (link_children_by_name(tree, &all) && emit_in_preorder(tree, &all)) ||
	       tk_fail_memory(err);
}

void tk_tree_drop_nodes(struct tk_tree *tree)
{
	free(tk_move(tree->call_captions));
	tk_vec_clear(&tree->not_inlined);
	tk_vec_clear(&tree->nodes);
}

void tk_tree_clear(struct tk_tree *tree)
{
	tk_tree_drop_nodes(tree);
	tk_strings_clear(&tree->names);
	tk_vec_clear(&tree->captions);
	*tree = (struct tk_tree){ 0 };
}

uint32_t *tk_tree_parents(const struct tk_tree *tree)
{
	const struct tk_node *nodes = tree->nodes.at;
	uint32_t *parents = calloc(tree->nodes.len, sizeof(*parents));

	for (uint32_t id = 1; parents && id < tree->nodes.len; id++) {
		for (parents[id] = id - 1; nodes[parents[id]].depth >= nodes[id].depth;)
			parents[id] = parents[parents[id]];
	}
	return parents;
}

uint32_t *tk_tree_ends(const struct tk_tree *tree)
{
	const struct tk_node *nodes = tree->nodes.at;
	uint32_t *ends = calloc(tree->nodes.len, sizeof(*ends));

	for (uint32_t id = (uint32_t)tree->nodes.len; ends && id--;) {
		for (ends[id] = id + 1;
		     ends[id] < tree->nodes.len && nodes[ends[id]].depth > nodes[id].depth;)
			ends[id] = ends[ends[id]];
	}
	return ends;
}

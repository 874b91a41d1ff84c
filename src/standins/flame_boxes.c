/* The order is that of the sorted lines: a frame's own samples, and then its callees. */
#include "standins/flame_boxes.h"

#include <math.h>

struct sums {
	double total;
	double total_before;
	uint32_t first_child;
	uint32_t next_sibling;
};

struct sibling {
	const struct tk_blob *name;
	double start;
	uint32_t node;
	char separator; /* what follows its name in its first line */
};

struct builder {
	const struct tk_folds *folds;
	const struct tk_fold_tree *tree;
	struct sums *sums;
	TK_VEC(struct sibling) siblings;
	TK_VEC(struct tk_flame_box) waiting; /* the next comes last */
};

static void builder_clear(struct builder *b)
{
	free(b->sums);
	tk_vec_clear(&b->siblings);
	tk_vec_clear(&b->waiting);
}

static int by_line(const void *left, const void *right)
{
	const struct sibling *a = left;
	const struct sibling *b = right;
	size_t len = TK_MIN(a->name->len, b->name->len);
	uint8_t after_a = (uint8_t)(a->name->bytes[len] ?: a->separator);
	uint8_t after_b = (uint8_t)(b->name->bytes[len] ?: b->separator);

	return memcmp(a->name->bytes, b->name->bytes, len)
	           ?: TK_COMPARE(after_a, after_b) ?: TK_COMPARE(a->name->len, b->name->len);
}

static void add_up(struct builder *b, struct tk_flame_boxes *boxes)
{
	boxes->largest_change = 1;
	for (uint32_t id = (uint32_t)b->tree->nodes.len; id--;) {
		const struct tk_fold *node = &b->tree->nodes.at[id];
		struct sums *own = &b->sums[id];
		struct sums *parent = &b->sums[node->parent];
		double change = fabs(node->self - node->self_before);

		boxes->largest_change = TK_MAX(boxes->largest_change, change);
		own->total += node->self;
		own->total_before += node->self_before;
		if (!id)
			break;
		parent->total += own->total;
		parent->total_before += own->total_before;
		own->next_sibling = parent->first_child;
		parent->first_child = id;
	}
}

static bool list_children(struct builder *b, const struct tk_flame_box *parent)
{
	const struct tk_fold *nodes = b->tree->nodes.at;
	double start = parent->start + nodes[parent->node].self;

	b->siblings.len = 0;
	for (uint32_t id = b->sums[parent->node].first_child; id; id = b->sums[id].next_sibling) {
		struct sibling sibling = { tk_blob_at(&b->tree->names, nodes[id].name), nodes[id].start, id,
			                       nodes[id].first_child ? ';' : ' ' };

		if (!tk_vec_push(&b->siblings, sibling))
			return false;
	}
	if (b->folds->keeps_order)
		return true;
	tk_vec_sort(&b->siblings, by_line);
	for (size_t i = 0; i < b->siblings.len; i++) {
		b->siblings.at[i].start = start;
		start += b->sums[b->siblings.at[i].node].total;
	}
	return true;
}

static bool queue_children(struct builder *b, const struct tk_flame_box *parent, double least)
{
	size_t first = b->waiting.len;
	bool is_waker = parent->is_waker || strcmp(tk_fold_name(b->tree, parent->node), "--") == 0;

	if (!list_children(b, parent))
		return false;
	for (size_t i = b->siblings.len; i--;) {
		const struct sibling *child = &b->siblings.at[i];
		const struct sums *sums = &b->sums[child->node];
		struct tk_flame_box box = { child->start,
			                        sums->total,
			                        sums->total_before,
			                        child->start - parent->start,
			                        child->node,
			                        parent->depth + 1,
			                        is_waker };

		if (box.total < least)
			continue;
		if (b->waiting.len > first) {
			struct tk_flame_box *right = &b->waiting.at[b->waiting.len - 1];

			right->gap = TK_MAX(right->start - box.start - box.total, 0);
		}
		if (!tk_vec_push(&b->waiting, box))
			return false;
	}
	return true;
}

bool tk_flame_boxes_build(struct tk_flame_boxes *boxes, const struct tk_folds *folds, double least)
{
	const struct tk_fold_tree *tree = tk_folds_tree(folds);
	tk_auto(builder_clear) struct builder b = { folds, tree,
		                                        calloc(tree->nodes.len, sizeof(struct sums)) };

	if (!b.sums)
		return false;
	add_up(&b, boxes);
	if (!tk_vec_push(&b.waiting, (struct tk_flame_box){ 0, b.sums->total, b.sums->total_before }))
		return false;
	while (b.waiting.len) {
		struct tk_flame_box box = b.waiting.at[--b.waiting.len];

		boxes->max_depth = TK_MAX(boxes->max_depth, box.depth);
		if (!tk_vec_push(&boxes->list, box) || !queue_children(&b, &box, least))
			return false;
	}
	return true;
}

/* The order is that of the sorted lines: a frame's own samples, and then its callees. */
#include "standins/flame_boxes.h"

#include <math.h>

struct sums {
	double total;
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
	TK_VEC(struct sums) sums; /* by node */
	double *totals_before;    /* by node, in a comparison; or NULL */
	TK_VEC(struct sibling) siblings;
	TK_VEC(struct tk_flame_box) waiting; /* the next comes last */
};

static void builder_clear(struct builder *b)
{
	tk_vec_clear(&b->sums);
	free(b->totals_before);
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
		struct sums *own = &b->sums.at[id];
		struct sums *parent = &b->sums.at[node->parent];
		const struct tk_fold_counts *counts = tk_fold_counts(b->tree, id);
		double change = fabs(counts->self - counts->self_before);

		boxes->largest_change = TK_MAX(boxes->largest_change, change);
		own->total += counts->self;
		if (b->totals_before)
			b->totals_before[id] += counts->self_before;
		if (!id)
			break;
		parent->total += own->total;
		if (b->totals_before)
			b->totals_before[node->parent] += b->totals_before[id];
		own->next_sibling = parent->first_child;
		parent->first_child = id;
	}
}

static double total_before(const struct builder *b, uint32_t node)
{
	return b->totals_before ? b->totals_before[node] : 0;
}

static bool list_children(struct builder *b, const struct tk_flame_box *parent)
{
	const struct tk_fold *nodes = b->tree->nodes.at;
	double start = parent->start + tk_fold_counts(b->tree, parent->node)->self;

	b->siblings.len = 0;
	for (uint32_t id = b->sums.at[parent->node].first_child; id; id = b->sums.at[id].next_sibling) {
		struct sibling sibling = { tk_blob_at(&b->tree->names, nodes[id].name),
			                       b->folds->keeps_order ? b->tree->starts.at[id] : 0, id,
			                       nodes[id].first_child ? ';' : ' ' };

		if (!tk_vec_push(&b->siblings, sibling))
			return false;
	}
	if (b->folds->keeps_order)
		return true;
	tk_vec_sort(&b->siblings, by_line);
	for (size_t i = 0; i < b->siblings.len; i++) {
		b->siblings.at[i].start = start;
		start += b->sums.at[b->siblings.at[i].node].total;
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
		const struct sums *sums = &b->sums.at[child->node];
		struct tk_flame_box box = { child->start,
			                        sums->total,
			                        total_before(b, child->node),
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
	tk_auto(builder_clear) struct builder b = { folds, tree };

	if (tree->total_before > 0 && !(b.totals_before = calloc(tree->nodes.len, sizeof(double))))
		return false;
	/* A page that is written before it is read faults once, and not twice. */
	if (!tk_vec_resize(&b.sums, tree->nodes.len))
		return false;
	add_up(&b, boxes);
	if (!tk_vec_push(&b.waiting, (struct tk_flame_box){ 0, b.sums.at->total, total_before(&b, 0) }))
		return false;
	while (b.waiting.len) {
		struct tk_flame_box box = b.waiting.at[--b.waiting.len];

		boxes->max_depth = TK_MAX(boxes->max_depth, box.depth);
		if (!tk_vec_push(&boxes->list, box) || !queue_children(&b, &box, least))
			return false;
	}
	return true;
}

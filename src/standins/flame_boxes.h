/* Where the frames of folded stacks lie in their picture. One thread at a time. */
#pragma once

#include "format/folds.h"

/* In the unit of the counts. */
struct tk_flame_box {
	double start;
	double total;
	double total_before;
	double gap; /* from its left neighbour's end, or else from its caller's start */
	uint32_t node;
	uint32_t depth;
	bool is_waker; /* it is above a frame called "--" */
};

/* Zeroed, it is empty. */
struct tk_flame_boxes {
	TK_VEC(struct tk_flame_box) list; /* in preorder */
	uint32_t max_depth;
	double largest_change; /* of any line, and at least 1 */
};

/* Lists the root and all that are at least this wide. False when memory runs out. */
bool tk_flame_boxes_build(struct tk_flame_boxes *boxes, const struct tk_folds *folds, double least);

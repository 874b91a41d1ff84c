/* Folded stacks, read into a tree of names exactly as they are written. Its memory follows the
 * number of distinct stacks. One thread at a time. */
#pragma once

#include "base/blobs.h"
#include "base/vec.h"
#include "format/folded_line.h"
#include "format/lines.h"

/* Node 0 is the root, and each node comes after its parent. */
struct tk_fold {
	uint32_t name; /* in `names` */
	uint32_t parent;
	uint32_t first_child;
	uint32_t counts; /* the index of those of the lines that end at it, or 0 if none does */
};

struct tk_fold_counts {
	double self;
	double self_before; /* in a comparison */
};

struct tk_fold_step {
	uint32_t node;
	uint32_t end; /* of its name in the line */
};

struct tk_fold_tree {
	struct tk_blobs names;
	TK_VEC(struct tk_fold) nodes;
	TK_VEC(struct tk_fold_counts) counts; /* the first are zeros */
	/* By node, if the order of lines is kept: the sum of the lines before its first. */
	TK_VEC(double) starts;
	double total;
	double total_before;

	struct tk_map later_children; /* by parent and name */
	uint32_t *recent_names;       /* by a hash of parts of them */
	struct tk_buffer last_stack;
	TK_VEC(struct tk_fold_step) last_path;
};

enum tk_counts {
	TK_COUNTS_AS_FOUND, /* two, if every line has two */
	TK_COUNTS_BEFORE,   /* one, for that side of a comparison */
	TK_COUNTS_AFTER,
};

/* Zeroed, it is empty. The first members say how to read. */
struct tk_folds {
	enum tk_counts counts;
	bool reverses;    /* the order of frames */
	bool keeps_order; /* of lines: a frame joins only that of the line before */
	bool strips_hex;

	struct tk_fold_tree single;
	/* Until a line has only one count, each is also read as a comparison. */
	struct tk_fold_tree paired;
	bool has_single_count;
	struct tk_buffer scratch[2];
	struct tk_buffer unquoted;
};

void tk_folds_clear(struct tk_folds *folds);

/* Adds the lines of a decoded stream, up to its end or its failure, and a line to the notes if any
 * are skipped. */
bool tk_folds_add(struct tk_folds *folds, struct tk_stream *text, struct tk_buffer *notes,
                  struct tk_error *err);

static inline bool tk_folds_compare(const struct tk_folds *folds)
{
	return !folds->has_single_count && folds->paired.nodes.len;
}

/* It has no nodes if no line was read. */
static inline const struct tk_fold_tree *tk_folds_tree(const struct tk_folds *folds)
{
	return tk_folds_compare(folds) ? &folds->paired : &folds->single;
}

static inline const struct tk_fold_counts *tk_fold_counts(const struct tk_fold_tree *tree,
                                                          size_t node)
{
	return &tree->counts.at[tree->nodes.at[node].counts];
}

static inline const char *tk_fold_name(const struct tk_fold_tree *tree, uint32_t node)
{
	return node ? tk_blob_at(&tree->names, tree->nodes.at[node].name)->bytes : "";
}

/* Writes "STACK BEFORE AFTER" lines. With `scales`, what was before is scaled to the same total,
 * and rounded down. False when memory runs out. Stream errors are left in `out`. */
bool tk_folds_write_comparison(const struct tk_fold_tree *tree, bool scales, FILE *out);

bool tk_folds_is_comment(struct tk_slice line);

/* Adds the text with "0x..." for each hex number. */
void tk_add_without_hex(struct tk_buffer *out, struct tk_slice text);

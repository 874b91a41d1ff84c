#include "format/folds.h"

#include <math.h>

#include "base/text.h"

#define MOST_TITLES 20
#define RECENT_NAMES 16384

static void tree_clear(struct tk_fold_tree *tree)
{
	tk_blobs_clear(&tree->names);
	tk_vec_clear(&tree->nodes);
	tk_vec_clear(&tree->counts);
	tk_vec_clear(&tree->starts);
	free(tk_move(tree->recent_names));
	tk_map_clear(&tree->later_children);
	tk_buffer_clear(&tree->last_stack);
	tk_vec_clear(&tree->last_path);
}

void tk_folds_clear(struct tk_folds *folds)
{
	tree_clear(&folds->single);
	tree_clear(&folds->paired);
	tk_buffer_clear(&folds->scratch[0]);
	tk_buffer_clear(&folds->scratch[1]);
	tk_buffer_clear(&folds->unquoted);
}

bool tk_folds_is_comment(struct tk_slice line)
{
	return tk_slice_starts(line, "# ") || tk_slice_is(line, "#") || tk_slice_starts(line, "// ");
}

void tk_add_without_hex(struct tk_buffer *out, struct tk_slice text)
{
	const char *end = tk_slice_end(text);

	for (const char *found; (found = tk_slice_find(text, "0x"));) {
		const char *after = found + 2;

		tk_buffer_add(out, text.at, (size_t)(after - text.at));
		while (after < end && tk_is_hex_digit(*after))
			after++;
		tk_buffer_add_string(out, after > found + 2 ? "..." : "");
		text = tk_slice_between(after, end);
	}
	tk_buffer_add(out, text.at, text.len);
}

static struct tk_slice slice_of_buffer(struct tk_buffer *buffer)
{
	return tk_slice_of(tk_buffer_string(buffer));
}

static struct tk_slice rewritten(struct tk_folds *folds, struct tk_slice stack)
{
	struct tk_buffer *text = folds->scratch;

	if (tk_slice_starts(stack, "\""))
		stack = tk_unquote_stack(stack, &folds->unquoted);
	while (tk_slice_drop_suffix(&stack, ";"))
		continue;
	if (folds->strips_hex) {
		text->len = 0;
		tk_add_without_hex(text, stack);
		stack = slice_of_buffer(text++);
	}
	if (!folds->reverses || !stack.len)
		return stack;
	text->len = 0;
	for (const char *separator; (separator = memrchr(stack.at, ';', stack.len));) {
		tk_buffer_add(text, separator + 1, (size_t)(tk_slice_end(stack) - separator - 1));
		tk_buffer_add(text, ";", 1);
		stack = tk_slice_between(stack.at, separator);
	}
	tk_buffer_add(text, stack.at, stack.len);
	return slice_of_buffer(text);
}

/* Lines share thousands of bytes, over which memcmp is the quickest. */
static size_t common_prefix(struct tk_slice a, const struct tk_buffer *b)
{
	enum {
		STRIDE = 256
	};
	size_t len = TK_MIN(a.len, b->len);
	size_t same = 0;

	while (same + STRIDE <= len && memcmp(a.at + same, b->data + same, STRIDE) == 0)
		same += STRIDE;
	return len ? same + tk_common_prefix(a.at + same, b->data + same, len - same) : 0;
}

/* Names are long, and most are told apart by their middles and ends, which are quicker to hash than
 * all of them. 0 when memory runs out. */
static uint32_t intern_name(struct tk_fold_tree *tree, struct tk_slice text)
{
	uint64_t words[2];

	if (text.len < sizeof(*words))
		return tk_blobs_intern(&tree->names, text.at, text.len);
	memcpy(&words[0], text.at + (text.len - sizeof(*words)) / 2, sizeof(*words));
	memcpy(&words[1], tk_slice_end(text) - sizeof(*words), sizeof(*words));
	uint32_t *recent =
		&tree->recent_names[tk_hash_u64(tk_hash_u64(words[0] + text.len) ^ words[1]) %
	                        RECENT_NAMES];
	const struct tk_blob *known = *recent ? tk_blob_at(&tree->names, *recent) : NULL;
	if (!known || known->len != text.len || memcmp(known->bytes, text.at, text.len) != 0)
		*recent = tk_blobs_intern(&tree->names, text.at, text.len);
	return *recent;
}

static bool begin_tree(struct tk_fold_tree *tree)
{
	tree->recent_names = calloc(RECENT_NAMES, sizeof(*tree->recent_names));
	return tree->recent_names && tk_vec_resize(&tree->counts, 1) &&
	       tk_vec_resize(&tree->starts, 1) && tk_vec_resize(&tree->nodes, 1);
}

static bool end_line(struct tk_fold_tree *tree, struct tk_fold *node, const double counts[2])
{
	if (!node->counts && !tk_vec_push(&tree->counts, (struct tk_fold_counts){ 0 }))
		return false;
	node->counts = node->counts ?: (uint32_t)tree->counts.len - 1;
	tree->counts.at[node->counts].self_before += counts[0];
	tree->counts.at[node->counts].self += counts[1];
	tree->total_before += counts[0];
	tree->total += counts[1];
	return true;
}

/* Most nodes have one child, and that one needs no place in the map. 0 when memory runs out. */
static uint32_t child_of(struct tk_fold_tree *tree, uint32_t parent, uint32_t name, bool merges)
{
	uint32_t first = tree->nodes.at[parent].first_child;
	uint64_t key = tk_map_pair(parent, name);
	uint32_t id = first;

	if (first && tree->nodes.at[first].name != name)
		id = (uint32_t)tk_map_get(&tree->later_children, key);
	if (id && merges)
		return id;
	id = (uint32_t)tree->nodes.len;
	if (id == INT32_MAX || (!merges && !tk_vec_push(&tree->starts, tree->total)) ||
	    !tk_vec_push(&tree->nodes, (struct tk_fold){ name, parent }))
		return 0;
	if (!first)
		tree->nodes.at[parent].first_child = id;
	return !first || !merges || tk_map_put(&tree->later_children, key, id) ? id : 0;
}

/* Lines are mostly sorted, so most of a stack is that of the line before. */
static bool add_stack(struct tk_folds *folds, struct tk_fold_tree *tree, struct tk_slice stack,
                      const double counts[2], struct tk_error *err)
{
	stack = rewritten(folds, stack);
	size_t same = common_prefix(stack, &tree->last_stack);
	size_t shared_end = same + (same == stack.len || stack.at[same] == ';');
	__auto_type path = &tree->last_path;

	while (path->len && (!stack.len || path->at[path->len - 1].end >= shared_end))
		path->len--;
	tree->last_stack.len = same;
	tk_buffer_add(&tree->last_stack, stack.at + same, stack.len - same);
	if (tree->last_stack.failed || folds->scratch[0].failed || folds->scratch[1].failed ||
	    folds->unquoted.failed || (!tree->nodes.len && !begin_tree(tree)))
		return tk_fail_memory(err);
	uint32_t node = path->len ? path->at[path->len - 1].node : 0;
	for (size_t at = path->len ? path->at[path->len - 1].end + 1 : 0; at < stack.len;) {
		struct tk_slice rest = { stack.at + at, stack.len - at };
		struct tk_slice text = tk_slice_take(&rest, ';');
		uint32_t name = intern_name(tree, text);

		if (path->len == TK_DEEPEST_STACK)
			return tk_fail_too_deep(err);
		if (!name || !(node = child_of(tree, node, name, !folds->keeps_order)))
			return tk_fail_memory(err);
		at += text.len;
		if (!tk_vec_push(path, (struct tk_fold_step){ node, (uint32_t)at++ }))
			return tk_fail_memory(err);
	}
	return end_line(tree, &tree->nodes.at[node], counts) || tk_fail_memory(err);
}

static bool add_line(struct tk_folds *folds, struct tk_slice stack, double count,
                     struct tk_error *err)
{
	double single[2] = { 0 };
	struct tk_count before;

	single[folds->counts != TK_COUNTS_BEFORE] = count;
	if (!add_stack(folds, &folds->single, stack, single, err))
		return false;
	if (folds->has_single_count)
		return true;
	if (!folds->counts && tk_take_count(&stack, &before))
		return add_stack(folds, &folds->paired, stack, (double[]){ before.value, count }, err);
	folds->has_single_count = true;
	tree_clear(&folds->paired);
	return true;
}

/* What is known of one input so far. */
struct reading {
	struct tk_skipped skipped;
	uint64_t line_number;
	double total;
	size_t stacks;
	unsigned signs; /* a set of enum tk_count_sign */
};

/* A title above the stacks, or a sum below them, can end in a number as a stack of one frame does.
 */
static bool is_no_stack(const struct reading *r, struct tk_slice name, double count,
                        struct tk_slice rest)
{
	if (memchr(name.at, ';', name.len))
		return false;
	if (r->stacks)
		return count == r->total && tk_is_word_for_sum(name);
	return r->skipped.count < MOST_TITLES && tk_is_title(name, count, rest);
}

static bool take_line(struct tk_folds *folds, struct reading *r, struct tk_slice line,
                      struct tk_slice rest, struct tk_error *err)
{
	struct tk_slice stack = line;
	struct tk_count count;

	r->line_number++;
	if (!line.len || tk_folds_is_comment(line))
		return true;
	if (!tk_take_count(&stack, &count) || is_no_stack(r, stack, count.value, rest)) {
		tk_skipped_add(&r->skipped, r->line_number, line);
		return true;
	}
	if (tk_count_signs_clash(r->signs |= count.signs))
		return tk_fail(err, 0,
		               "with the count on line %s, one sign stands both between thousands and "
		               "before a fraction\nWrite the counts without signs between thousands.",
		               tk_grouped(r->line_number).text);
	while (stack.len && tk_is_space(*stack.at))
		stack = (struct tk_slice){ stack.at + 1, stack.len - 1 };
	r->total += count.value;
	r->stacks++;
	return add_line(folds, stack, count.value, err);
}

bool tk_folds_add(struct tk_folds *folds, struct tk_stream *text, struct tk_buffer *notes,
                  struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer block = { 0 };
	struct reading r = { 0 };

	while (tk_stream_take_lines(text, &block, NULL, NULL)) {
		for (struct tk_slice rest = tk_text_of(tk_buffer_reader(&block)); rest.len;) {
			struct tk_slice line = tk_line_clean(tk_slice_take(&rest, '\n'));

			if (!take_line(folds, &r, line, rest, err))
				return false;
		}
	}
	tk_skipped_tell(&r.skipped, notes);
	return true;
}

bool tk_folds_write_comparison(const struct tk_fold_tree *tree, bool scales, FILE *out)
{
	tk_auto(tk_vec_clear) TK_VEC(uint32_t) path = { 0 };

	scales &= tree->total_before > 0 && tree->total_before != tree->total;
	for (uint32_t id = 0; id < tree->nodes.len && !ferror(out); id++) {
		const struct tk_fold_counts *own = tk_fold_counts(tree, id);

		if (!tree->nodes.at[id].counts)
			continue;
		for (uint32_t at = id; at; at = tree->nodes.at[at].parent) {
			if (!tk_vec_push(&path, at))
				return false;
		}
		while (path.len--) {
			fputs(tk_fold_name(tree, path.at[path.len]), out);
			fputs(path.len ? ";" : "", out);
		}
		path.len = 0;
		double counts[] = { scales ? floor(own->self_before * tree->total / tree->total_before)
			                       : own->self_before,
			                own->self };
		for (size_t i = 0; i < TK_COUNT(counts); i++) {
			char text[2 * TK_LONGEST_COUNT];
			size_t len = (size_t)snprintf(text, sizeof(text), "%.9f", counts[i]);

			while (text[len - 1] == '0')
				len--;
			fprintf(out, " %.*s", (int)len - (text[len - 1] == '.'), text);
		}
		fputc('\n', out);
	}
	return true;
}

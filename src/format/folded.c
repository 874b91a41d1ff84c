/* Folded stacks: one line of `thread;root;...;leaf COUNT` for each distinct stack. A comparison
 * has two counts: before and after. */
#include <inttypes.h>

#include "base/text.h"
#include "format/text_read.h"

/* Every caption as it will be printed, back to back, since each is printed many times. */
struct cleaned {
	struct tk_buffer text;
	size_t *starts; /* by caption, and one for the end */
};

static void cleaned_clear(struct cleaned *names)
{
	tk_buffer_clear(&names->text);
	free(names->starts);
}

static bool clean_names(struct cleaned *names, const struct tk_tree *tree)
{
	names->starts = calloc(tree->captions.len + 1, sizeof(size_t));
	if (!names->starts)
		return false;
	for (uint32_t id = 0; id < tree->captions.len; id++) {
		tk_text_add_plain(&names->text, tk_tree_name(tree, id));
		names->starts[id + 1] = names->text.len;
	}
	for (char *separator = (char *)tk_buffer_string(&names->text);
	     (separator = strchr(separator, ';'));)
		*separator = ':';
	return !names->text.failed;
}

static uint64_t before_of(const struct tk_tree *tree, const struct tk_node *node,
                          const struct tk_write_options *options)
{
	const struct tk_node *all = tree->nodes.at;

	if (!options->scales_before || !all->total_before)
		return node->self_before;
	return (uint64_t)((__uint128_t)node->self_before * all->total / all->total_before);
}

static bool write_folded(const struct tk_profile *profile, const struct tk_write_options *options,
                         FILE *out, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(cleaned_clear) struct cleaned names = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer line = { 0 };

	if (!tk_tree_build(&tree, profile, &options->view, err))
		return false;
	tk_auto_free size_t *line_len_at_depth = calloc((size_t)tree.max_depth + 1, sizeof(size_t));
	if (!line_len_at_depth || !clean_names(&names, &tree))
		return tk_fail_memory(err);
	for (size_t i = 1; i < tree.nodes.len && !ferror(out); i++) {
		const struct tk_node *node = &tree.nodes.at[i];

		line.len = line_len_at_depth[node->depth - 1];
		for (uint32_t call = node->first; call <= node->last; call++) {
			const size_t *start = &names.starts[tree.call_captions[call]];

			tk_buffer_add(&line, ";", tk_call_depth(node, call) > 1);
			tk_buffer_add(&line, names.text.data + start[0], start[1] - start[0]);
		}
		if (line.failed)
			return tk_fail_memory(err);
		line_len_at_depth[tk_call_depth(node, node->last)] = line.len;
		if (node->self || node->self_before) {
			fwrite(line.data, 1, line.len, out);
			if (options->diff)
				fprintf(out, " %" PRIu64, before_of(&tree, node, options));
			fprintf(out, " %" PRIu64 "\n", node->self);
		}
	}
	return true;
}

const struct tk_format tk_format_folded = {
	.name = "folded",
	.extension = ".folded",
	.is_lines = true,
	.shows_comparison = true,
	.write = write_folded,
};

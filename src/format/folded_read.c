/* Folded stacks as a profile. perf's and takibi's start with the thread, and those of most other
 * tools with a function. Only the names tell which. */
#include <math.h>

#include "format/folds.h"
#include "format/text_read.h"

/* Counts that all are multiples of this much or more are sums of a period, and not samples. */
#define LEAST_PERIOD 1000

struct place {
	uint32_t thread;
	uint32_t stack;
};

static uint32_t add_frame(struct tk_profile *profile, uint32_t stack, struct tk_slice name)
{
	struct tk_frame frame = { 0 };
	bool is_inlined = tk_slice_drop_suffix(&name, "_[i]");
	enum tk_kind kind = tk_slice_drop_suffix(&name, "_[k]")   ? TK_KIND_KERNEL
	                    : tk_slice_drop_suffix(&name, "_[j]") ? TK_KIND_JIT
	                                                          : TK_KIND_NATIVE;

	if (tk_slice_drop_suffix(&name, "_[0]"))
		frame.tier = TK_TIER_INTERPRETED;
	else if (tk_slice_drop_suffix(&name, "_[1]"))
		frame.tier = TK_TIER_BASELINE;
	struct tk_given_frame given = { name };
	if (!kind && tk_split_source(name, &given.file, &given.line)) {
		given.kind = tk_kind_of_file(given.file);
		return tk_stack_with(profile, stack, tk_given_frame(profile, given), is_inlined);
	}
	uint32_t text = tk_profile_slice(profile, name.len ? name : tk_slice_of("[unknown]"));
	frame.function =
		tk_profile_intern(profile, functions, .name = text,
	                      .kind = tk_kind_of_label(name, frame.tier ? TK_KIND_JIT : kind));
	return tk_stack_with(profile, stack, frame, is_inlined);
}

/* A name is understood once, unless it is an inlined frame's, whose location depends on its caller.
 */
static uint32_t add_node(struct tk_profile *profile, uint32_t stack,
                         const struct tk_fold_tree *tree, uint32_t node, struct tk_map *locations)
{
	uint32_t name = tree->nodes.at[node].name;
	uint32_t location = (uint32_t)tk_map_get(locations, name);

	if (location)
		return tk_profile_intern(profile, stacks, stack, location);
	struct tk_slice text = tk_slice_of(tk_fold_name(tree, node));
	stack = add_frame(profile, stack, text);
	if (!tk_slice_find(text, "_[i]"))
		profile->failed |= !tk_map_put(locations, name, profile->stacks.at[stack].location);
	return stack;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void count_ticks(struct tk_profile *profile)
{
	uint64_t period = 0;

	for (size_t i = 1; i < profile->samples.len; i++)
		period = common_divisor(period, profile->samples.at[i].weight);
	/* With few lines, round counts are chance. */
	if (period < LEAST_PERIOD || profile->samples.len <= 10)
		period = 1;
	for (size_t i = 1; i < profile->samples.len; i++)
		profile->samples.at[i].ticks = profile->samples.at[i].weight / period;
}

static double count_of(const struct tk_fold_counts *own, const struct tk_read_options *options)
{
	return options->wants_before ? own->self_before : own->self;
}

/* What is known of the stacks that start with one name. */
struct root {
	double total;
	bool calls_entry;
	bool calls_code;
	bool recurs;
};

static struct tk_slice name_of(const struct tk_fold_tree *tree, uint32_t node)
{
	return tk_slice_of(tk_fold_name(tree, node));
}

/* 1 if it is a function, -1 if it is a thread, and 0 if nothing tells. A thread can be called main,
 * and can have samples with no frame. */
static int judge_root(const struct tk_fold_tree *tree, uint32_t node, const struct root *root)
{
	const struct tk_fold_counts *fold = tk_fold_counts(tree, node);
	struct tk_slice name = name_of(tree, node);

	if (tk_names_code(name))
		return 1;
	if (root->calls_entry)
		return -1;
	if (tk_slice_is(name, "main"))
		return 1;
	if (root->calls_code)
		return -1;
	return root->recurs || fold->self > 0 || fold->self_before > 0;
}

/* Where nothing tells, they are threads: then every count still has its function. */
static bool find_threads(const struct tk_fold_tree *tree, bool *has_threads)
{
	tk_auto(tk_vec_clear) TK_VEC(struct root) roots = { 0 };
	tk_auto_free uint32_t *root_of = calloc(tree->nodes.len, sizeof(*root_of));
	tk_auto(tk_vec_clear) tk_ids nodes = { 0 }; /* of the roots */
	double votes = 0;

	for (uint32_t id = 1; root_of && id < tree->nodes.len; id++) {
		const struct tk_fold *node = &tree->nodes.at[id];

		if (!node->parent && !(tk_vec_push(&roots, (struct root){ 0 }) && tk_vec_push(&nodes, id)))
			return false;
		root_of[id] = node->parent ? root_of[node->parent] : (uint32_t)roots.len - 1;
		struct root *root = &roots.at[root_of[id]];
		uint32_t root_node = nodes.at[root_of[id]];
		root->total += tk_fold_counts(tree, id)->self + tk_fold_counts(tree, id)->self_before;
		root->recurs |= node->parent && node->name == tree->nodes.at[root_node].name;
		if (node->parent == root_node) {
			struct tk_slice name = name_of(tree, id);

			root->calls_entry |=
				tk_names_entry(name) || tk_slice_is(name, "[unknown]") ||
				(tk_slice_is(name, "main") && node->name != tree->nodes.at[root_node].name);
			root->calls_code |= tk_names_code(name);
		}
	}
	for (size_t i = 0; i < roots.len; i++)
		votes += roots.at[i].total * judge_root(tree, nodes.at[i], &roots.at[i]);
	*has_threads = votes <= 0;
	return root_of;
}

static bool convert(struct tk_profile *profile, const struct tk_fold_tree *tree,
                    struct tk_read_options *options)
{
	tk_auto_free struct place *places = calloc(tree->nodes.len, sizeof(*places));
	uint32_t name = tk_profile_string(profile, TK_METRIC_SAMPLES);
	uint32_t metric = tk_profile_intern(
		profile, metrics, name, tk_profile_string(profile, TK_UNIT_EVENTS), TK_METRIC_COUNT);
	tk_auto(tk_map_clear) struct tk_map locations = { 0 }; /* by name */
	double scale = 1;
	bool has_threads;

	if (!find_threads(tree, &has_threads))
		return false;
	for (size_t id = 0; id < tree->nodes.len; id++) {
		double count = count_of(tk_fold_counts(tree, id), options);

		scale = count == floor(count) ? scale : TK_FRACTION_SCALE;
	}
	if (scale > 1)
		tk_buffer_add_string(&options->notes, TK_FRACTIONS_NOTE "\n");
	for (uint32_t id = 0; places && id < tree->nodes.len && !profile->failed; id++) {
		const struct tk_fold *node = &tree->nodes.at[id];
		const char *text = tk_fold_name(tree, id);
		double count = round(count_of(tk_fold_counts(tree, id), options) * scale);

		if (node->parent || (!has_threads && (id || count > 0))) {
			places[id] = node->parent ? places[node->parent] : (struct place){ 0 };
			places[id].stack = add_node(profile, places[id].stack, tree, id, &locations);
		} else if (id || count > 0) {
			places[id].thread = tk_profile_intern(
				profile, threads, .name = tk_profile_string(profile, *text ? text : "[unknown]"));
		}
		if (count > 0)
			tk_profile_append(
				profile, samples, .weight = count < 0x1p64 ? (uint64_t)count : UINT64_MAX,
				.thread = places[id].thread, .stack = places[id].stack, .metric = metric);
	}
	count_ticks(profile);
	tk_profile_set_number(profile, TK_FACT_STACKS_AS_GIVEN, 1);
	return places && !profile->failed;
}

bool tk_folded_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err)
{
	tk_auto(tk_folds_clear) struct tk_folds folds = { 0 };

	if (!tk_folds_add(&folds, text, &options->notes, err))
		return false;
	options->was_comparison = tk_folds_compare(&folds);
	if (!tk_folds_tree(&folds)->nodes.len)
		return tk_fail(err, 0, "it looks like folded stacks, but no line is whole");
	return convert(empty, tk_folds_tree(&folds), options) || tk_fail_memory(err);
}

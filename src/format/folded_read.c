/* Folded stacks as a profile. The first frame of each line is its thread, as in those that takibi
 * writes. */
#include <math.h>

#include "format/folds.h"
#include "format/text_read.h"

/* A profile has whole numbers. */
#define FRACTION_SCALE 1000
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
	uint32_t text = tk_profile_slice(profile, name.len ? name : tk_slice_of("[unknown]"));
	frame.function =
		tk_profile_intern(profile, functions, .name = text,
	                      .kind = tk_kind_of_label(name, frame.tier ? TK_KIND_JIT : kind));
	return tk_stack_with(profile, stack, frame, is_inlined);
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

static double count_of(const struct tk_fold *node, const struct tk_read_options *options)
{
	return options->wants_before ? node->self_before : node->self;
}

static bool convert(struct tk_profile *profile, const struct tk_fold_tree *tree,
                    struct tk_read_options *options)
{
	tk_auto_free struct place *places = calloc(tree->nodes.len, sizeof(*places));
	uint32_t name = tk_profile_string(profile, TK_METRIC_SAMPLES);
	uint32_t metric = tk_profile_intern(
		profile, metrics, name, tk_profile_string(profile, TK_UNIT_EVENTS), TK_METRIC_COUNT);
	double scale = 1;

	for (size_t id = 0; id < tree->nodes.len; id++) {
		double count = count_of(&tree->nodes.at[id], options);

		scale = count == floor(count) ? scale : FRACTION_SCALE;
	}
	if (scale > 1)
		tk_buffer_add_string(&options->notes,
		                     "some counts are fractions, so all are multiplied by 1,000\n");
	for (uint32_t id = 0; places && id < tree->nodes.len && !profile->failed; id++) {
		const struct tk_fold *node = &tree->nodes.at[id];
		const char *text = tk_fold_name(tree, id);
		double count = round(count_of(node, options) * scale);

		if (node->parent) {
			places[id] = places[node->parent];
			places[id].stack = add_frame(profile, places[id].stack, tk_slice_of(text));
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

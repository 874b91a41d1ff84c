#include "report/subjects.h"

#include "profile/describe.h"
#include "profile/ranking.h"

#define MOST_FUNCTIONS 10

void tk_subjects_clear(struct tk_subjects *subjects)
{
	tk_tree_clear(&subjects->tree);
	tk_vec_clear(&subjects->list);
}

static bool choose(struct tk_subjects *subjects, const struct tk_listing *listing,
                   const struct tk_cost *costs, bool is_exact)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_pattern *pattern = listing->functions;
	tk_auto_free bool *is_seen = calloc(profile->functions.len, sizeof(*is_seen));

	for (size_t id = 0; is_seen && id < subjects->tree.captions.len; id++) {
		const struct tk_caption *caption = &subjects->tree.captions.at[id];
		uint32_t function = tk_same_function(profile, caption->function);
		const struct tk_cost *cost = &costs[function];

		if (!function || is_seen[function] ||
		    !(!pattern   ? cost->self
		      : is_exact ? tk_function_is_called(profile, function, pattern->text)
		                 : tk_function_matches(profile, function, pattern)))
			continue;
		is_seen[function] = true;
		if (!tk_vec_push(&subjects->list,
		                 (struct tk_subject){ ~(pattern ? cost->total : cost->self), function,
		                                      caption->frame, cost->self, cost->total }))
			return false;
	}
	return is_seen && tk_vec_sort_by_key(&subjects->list);
}

bool tk_subjects_find(struct tk_subjects *subjects, const struct tk_listing *listing,
                      const struct tk_view *view, struct tk_error *err)
{
	const struct tk_profile *profile = listing->profile;
	struct tk_tree *tree = &subjects->tree;

	if (!tk_tree_build(tree, profile, view, err))
		return false;
	tk_auto_free uint32_t *keys = calloc(tree->captions.len, sizeof(*keys));
	for (size_t id = 0; keys && id < tree->captions.len; id++)
		keys[id] = tk_same_function(profile, tree->captions.at[id].function);
	tk_auto_free struct tk_cost *costs = tk_tree_costs(tree, keys, profile->functions.len);
	if (!keys || !costs || !choose(subjects, listing, costs, true) ||
	    (!subjects->list.len && !choose(subjects, listing, costs, false)))
		return tk_fail_memory(err);
	subjects->list.len = TK_MIN(subjects->list.len, MOST_FUNCTIONS);
	if (!listing->functions)
		return subjects->list.len || tk_fail(err, 0, "no function has a sample");
	return subjects->list.len ||
	       tk_fail(err, 0, "no sampled function matches '%s'\n'takibi report -n 0' lists them all.",
	               listing->functions->text);
}

void tk_subjects_print_heading(const struct tk_subjects *subjects, const struct tk_listing *listing,
                               size_t index)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_subject *subject = &subjects->list.at[index];
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	size_t namesakes = 0;

	for (size_t i = 0; i < subjects->list.len; i++)
		namesakes += strcmp(tk_function_full_name(profile, subjects->list.at[i].function),
		                    tk_function_full_name(profile, subject->function)) == 0;
	tk_add_frame_name(&name, profile, subject->frame, false);
	if (namesakes > 1)
		tk_buffer_printf(&name, "  [%s]",
		                 tk_basename(tk_profile_function_path(profile, subject->function)));
	tk_text_write(listing->out, tk_buffer_string(&name), TK_ESCAPE_PLAIN);
	fprintf(listing->out, ": %.1f%% of all\n", tk_percent(subject->total, listing->whole));
}

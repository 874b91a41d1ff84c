#include "cli/commands/comparison.h"

#include "profile/events.h"
#include "profile/heap.h"
#include "profile/merge.h"
#include "report/changes.h"

static bool counts_samples(const struct tk_profile *profile, const struct tk_view *view)
{
	return strcmp(tk_profile_text(profile, profile->metrics.at[view->metric].name),
	              TK_METRIC_SAMPLES) == 0;
}

/* A program may hold nothing at its end. */
static bool can_compare(const struct tk_profile *profile, uint32_t metric)
{
	return tk_profile_has_samples_of(profile, metric) ||
	       (tk_metric_is_of_heap(profile, metric) && profile->blocks.len > 1);
}

static struct tk_profile *read_side(struct tk_inputs *inputs, char **names, bool is_after,
                                    struct tk_view *view, struct tk_error *err)
{
	inputs->reading.wants_before = names[0] == names[1] && !is_after;
	inputs->reading.wants_after = names[0] == names[1] && is_after;
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(inputs, (char *[]){ names[is_after], NULL }, view, err);

	if (!profile || can_compare(profile, view->metric))
		return tk_move(profile);
	tk_error_set(err, 0, "%s has no samples to compare", names[is_after]);
	return NULL;
}

/* The event that is compared is that of the first profile. */
static bool check_event(const struct tk_profile *before, uint32_t metric,
                        const struct tk_profile *after, uint32_t after_metric, struct tk_error *err)
{
	uint32_t like = tk_profile_like_metric(after, before, metric);

	if (like && can_compare(after, like))
		return true;
	tk_error_set(err, 0, "it measures %s, and what came before it measures %s",
	             tk_metric_what(after, &after->metrics.at[after_metric]),
	             tk_metric_what(before, &before->metrics.at[metric]));
	if (before->metrics.len > 2)
		tk_error_advise(err, "Choose an event that both have, with --event.");
	return false;
}

struct tk_profile *tk_comparison_read(struct tk_inputs *inputs, struct tk_diff *diff, char **names,
                                      struct tk_view *view, struct tk_error *err)
{
	struct tk_view later = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *before =
		read_side(inputs, names, false, view, err);
	tk_auto(tk_profile_free_local) struct tk_profile *after =
		before ? read_side(inputs, names, true, &later, err) : NULL;
	tk_auto(tk_buffer_clear) struct tk_buffer title = { 0 };

	if (!after)
		return NULL;
	/* Folded stacks do not say what they count, nor whose functions they name. */
	if (counts_samples(before, view) != counts_samples(after, &later)) {
		tk_profile_reduce_to_counts(before, view->metric);
		tk_profile_reduce_to_counts(after, later.metric);
	}
	diff->first_after_sample = before->samples.len;
	diff->first_after_thread = before->threads.len;
	if (!check_event(before, view->metric, after, later.metric, err) ||
	    !tk_profile_merge(before, after, err)) {
		tk_error_wrap(err, "cannot compare %s", names[1]);
		return NULL;
	}
	tk_buffer_printf(&title, "%s → %s", names[0], names[1]);
	tk_profile_set_text(before, TK_FACT_TARGET, tk_buffer_string(&title));
	return tk_move(before);
}

bool tk_comparison_show(struct tk_outputs *outputs, const struct tk_diff *diff,
                        struct tk_buffer *json, struct tk_error *err)
{
	struct tk_write_options *how = &outputs->options;
	FILE *memory = tk_buffer_open(json);

	if (memory)
		tk_diff_print_json(diff, SIZE_MAX, memory);
	if (!tk_buffer_close(memory))
		return tk_fail_memory(err);
	how->diff = diff;
	how->diff_json = tk_buffer_string(json);
	how->view.compares = true;
	how->view.first_sample = diff->first_after_sample;
	return true;
}

bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err)
{
	tk_auto(tk_diff_clear) struct tk_diff diff = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };
	struct tk_outputs own = *outputs;
	tk_auto(tk_profile_free_local) struct tk_profile *both =
		tk_comparison_read(inputs, &diff, names, &own.options.view, err);

	return both && tk_outputs_suit(&own, both, err) &&
	       tk_diff_build(&diff, both, &own.options.view, err) &&
	       tk_comparison_show(&own, &diff, &json, err) &&
	       tk_format_write(&tk_format_html, "", both, &own.options, out, err);
}

#include "cli/commands/comparison.h"

#include "profile/events.h"
#include "profile/merge.h"
#include "report/changes.h"

static bool counts_samples(const struct tk_profile *profile)
{
	return strcmp(tk_profile_what(profile), TK_METRIC_SAMPLES) == 0;
}

static struct tk_profile *read_side(struct tk_inputs *inputs, char **names, bool is_after,
                                    struct tk_error *err)
{
	inputs->reading.wants_before = names[0] == names[1] && !is_after;
	inputs->reading.wants_after = names[0] == names[1] && is_after;
	return tk_inputs_read(inputs, (char *[]){ names[is_after], NULL }, err);
}

struct tk_profile *tk_comparison_read(struct tk_inputs *inputs, struct tk_diff *diff, char **names,
                                      struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *before = read_side(inputs, names, false, err);
	tk_auto(tk_profile_free_local) struct tk_profile *after =
		before ? read_side(inputs, names, true, err) : NULL;
	tk_auto(tk_buffer_clear) struct tk_buffer title = { 0 };

	if (!after)
		return NULL;
	if (before->samples.len < 2 || after->samples.len < 2) {
		tk_error_set(err, 0, "%s has no samples to compare", names[before->samples.len > 1]);
		return NULL;
	}
	/* Folded stacks do not say what they count, nor whose functions they name. */
	if (counts_samples(before) != counts_samples(after)) {
		tk_profile_reduce_to_counts(before);
		tk_profile_reduce_to_counts(after);
	}
	diff->first_after_sample = before->samples.len;
	diff->first_after_thread = before->threads.len;
	if (!tk_profile_merge(before, after, err)) {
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
	how->summary_json = tk_buffer_string(json);
	how->view.compares = true;
	how->view.first_sample = diff->first_after_sample;
	return true;
}

bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err)
{
	tk_auto(tk_diff_clear) struct tk_diff diff = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *both =
		tk_comparison_read(inputs, &diff, names, err);
	struct tk_outputs own = *outputs;

	return both && tk_outputs_suit(&own, both, err) &&
	       tk_diff_build(&diff, both, &own.options.view, err) &&
	       tk_comparison_show(&own, &diff, &json, err) &&
	       tk_render(&tk_format_html, "", both, &own.options, out, err);
}

#include "cli/io/event.h"

#include "cli/say.h"
#include "format/perf_names.h"
#include "profile/heap.h"

static const char *name_of(const struct tk_profile *profile, uint32_t metric)
{
	return tk_profile_text(profile, profile->metrics.at[metric].name);
}

static const char *join_names(const struct tk_profile *profile, const tk_ids *metrics, size_t first,
                              struct tk_buffer *text)
{
	for (size_t i = first; i < metrics->len; i++)
		tk_buffer_printf(text, "%s%s", i > first ? ", " : "", name_of(profile, metrics->at[i]));
	return tk_buffer_string(text);
}

bool tk_choose_event(const struct tk_profile *profile, const char *name, struct tk_view *view,
                     struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer wanted = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };

	view->hides_other_metrics = name;
	view->metric = name ? 0 : tk_profile_default_metric(profile);
	if (!name)
		return true;
	if (!tk_view_metrics(profile, &(struct tk_view){ 0 }, &metrics))
		return tk_fail_memory(err);
	/* That nothing is live is an answer too. */
	if (tk_metric_is_of_heap(profile, tk_profile_find_metric(profile, name)))
		return (view->metric = tk_profile_find_metric(profile, name));
	tk_perf_add_event(&wanted, tk_slice_of(name));
	for (size_t i = 0; i < metrics.len; i++) {
		const char *own = name_of(profile, metrics.at[i]);

		if (strcmp(own, tk_buffer_string(&wanted)) == 0 ||
		    (!view->metric && tk_perf_event_is(own, tk_buffer_string(&wanted))))
			view->metric = metrics.at[i];
	}
	return view->metric || tk_fail(err, 0, "no sample is of the event '%s'\nThe events are: %s.",
	                               name, join_names(profile, &metrics, 0, &names));
}

void tk_say_other_events(const struct tk_profile *profile, const struct tk_view *view)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };

	if (tk_view_metrics(profile, view, &metrics) && metrics.len > 1)
		tk_say("note: this is about the event %s, and --event picks another: %s",
		       name_of(profile, metrics.at[0]), join_names(profile, &metrics, 1, &names));
}

#include "cli/io/inputs.h"

#include "cli/options/times.h"
#include "cli/say.h"
#include "profile/describe.h"
#include "profile/heap.h"
#include "profile/merge.h"
#include "record/names/rename.h"

enum {
	MODE = TK_LONG_ONLY,
	SINCE,
	UNTIL,
	FROM,
	TO,
	THREAD,
	PROCESS,
	FOCUS,
	IGNORE,
	LABEL,
	DEBUG_DIR,
};

static const struct tk_option options[] = {
	{ MODE, "mode", "cpu|offcpu", "keep that part of a wall recording" },
	{ SINCE, "since", "TIME", "keep the samples since 15m ago, 03:12 or 2026-03-01T03:12Z" },
	{ UNTIL, "until", "TIME", "and before this time" },
	{ FROM, "from", "SECONDS", "keep the samples from this far into the profile" },
	{ TO, "to", "SECONDS", "and up to this far" },
	{ THREAD, "thread", "REGEX|TID", "keep these threads" },
	{ PROCESS, "process", "REGEX|PID", "keep these processes" },
	{ LABEL, "label", "KEY=VALUE",
	  "keep the samples with this label, or a regex; may be repeated" },
	{ FOCUS, "focus", "REGEX", "keep the stacks that have such a function" },
	{ IGNORE, "ignore", "REGEX", "drop the stacks that have such a function" },
	{ DEBUG_DIR, "debug-dir", "DIR", "name stripped code from the files in DIR; may be repeated" },
	{ 0 },
};

void tk_inputs_clear(struct tk_inputs *inputs)
{
	tk_filter_clear(&inputs->filter);
	tk_vec_clear(&inputs->debug_folders);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_inputs *inputs = context;
	struct tk_filter *filter = &inputs->filter;
	struct tk_pattern *patterns[] = { &filter->thread, &filter->process, &filter->focus,
		                              &filter->ignore };

	switch (id) {
	case MODE:
		return inputs->has_mode = tk_parse_mode(argument, &inputs->mode, err);
	case SINCE:
	case UNTIL:
		*(id == SINCE ? &inputs->since : &inputs->until) = argument;
		return tk_inputs_period(inputs, &(struct tk_period){ 0 }, err);
	case FROM:
	case TO:
		return (id == FROM ? tk_parse_duration(argument, &filter->from_ns, err)
		                   : tk_parse_span(argument, &filter->to_ns, err)) &&
		       (!filter->to_ns || filter->from_ns < filter->to_ns ||
		        tk_fail(err, 0, "--from must come before --to"));
	case LABEL:
		return tk_filter_add_label(filter, argument, err);
	case DEBUG_DIR:
		return tk_vec_push(&inputs->debug_folders, argument) || tk_fail_memory(err);
	default:
		return tk_pattern_set(patterns[id - THREAD], argument, err);
	}
}

struct tk_option_group tk_inputs_options(struct tk_inputs *inputs)
{
	return (struct tk_option_group){ options, take, inputs };
}

bool tk_inputs_period(const struct tk_inputs *inputs, struct tk_period *period,
                      struct tk_error *err)
{
	return tk_parse_period(inputs->since, inputs->until, period, err);
}

bool tk_inputs_add_binary_folders(const struct tk_inputs *inputs, struct tk_source_places *places)
{
	bool ok = !inputs->reading.places.symfs ||
	          tk_vec_push(&places->folders, inputs->reading.places.symfs);

	for (size_t i = 0; ok && i < inputs->debug_folders.len; i++)
		ok = tk_vec_push(&places->folders, inputs->debug_folders.at[i]);
	return ok;
}

static bool narrow_mode(const struct tk_inputs *inputs, struct tk_profile *profile,
                        struct tk_error *err)
{
	return !inputs->has_mode || tk_profile_narrow(profile, inputs->mode, err);
}

bool tk_inputs_narrow(const struct tk_inputs *inputs, struct tk_profile *profile,
                      struct tk_error *err)
{
	struct tk_filter timeless = inputs->filter;

	timeless.from_ns = timeless.to_ns = 0;
	return narrow_mode(inputs, profile, err) && tk_profile_filter(profile, &timeless, err);
}

struct choice {
	const struct tk_inputs *inputs;
	struct tk_selection selection;
};

static void choice_clear(struct choice *choice)
{
	tk_selection_clear(&choice->selection);
}

/* A store's labels are filtered early, since all of its samples may be too many to hold. */
static bool narrow_one(const void *context, struct tk_profile *profile, struct tk_error *err)
{
	const struct choice *choice = context;
	const struct tk_selection *selection = &choice->selection;
	struct tk_filter early = { 0 };

	if (selection->is_store)
		memcpy(early.labels, choice->inputs->filter.labels, sizeof(early.labels));
	return narrow_mode(choice->inputs, profile, err) &&
	       tk_profile_clip(profile, selection->period, err) &&
	       (!selection->filter.labels->text ||
	        tk_profile_filter(profile, &selection->filter, err)) &&
	       (!early.labels->text || tk_profile_filter(profile, &early, err));
}

/* Adds the number of samples that a file had to *count. */
static struct tk_profile *read_one(struct tk_inputs *inputs, const char *name, size_t *count,
                                   struct tk_error *err)
{
	tk_auto(choice_clear) struct choice choice = { inputs };
	struct tk_selection *selection = &choice.selection;
	struct tk_period period;

	if (!tk_inputs_period(inputs, &period, err) || !tk_selection_parse(selection, name, err))
		return NULL;
	selection->period = tk_period_within(selection->period, period);
	if (selection->is_store) {
		++*count;
		return tk_store_input_read(&inputs->reading, selection, narrow_one, &choice, err);
	}
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	if (!tk_input_read(&inputs->reading, selection->path, profile, err) ||
	    !narrow_mode(inputs, profile, err))
		return NULL;
	*count += profile->samples.len - 1;
	if (narrow_one(&choice, profile, err))
		return tk_move(profile);
	tk_error_wrap(err, "%s", selection->path);
	return NULL;
}

static bool add_names(const struct tk_inputs *inputs, struct tk_profile *profile,
                      struct tk_error *err)
{
	for (size_t i = 0; i < inputs->debug_folders.len; i++) {
		size_t matched = 0;

		if (!tk_name_from_folder(profile, inputs->debug_folders.at[i], &matched, err))
			return false;
		if (!matched)
			tk_say("warning: no file in %s has symbols and the build-id of a recorded binary",
			       inputs->debug_folders.at[i]);
	}
	tk_profile_name_the_rest(profile);
	tk_profile_describe(profile, NULL);
	return !profile->failed || tk_fail_memory(err);
}

struct tk_profile *tk_inputs_read(struct tk_inputs *inputs, char *const *names,
                                  struct tk_view *view, struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *all = NULL;
	size_t count = 0;

	for (; *names; names++) {
		tk_auto(tk_profile_free_local) struct tk_profile *one =
			read_one(inputs, *names, &count, err);

		if (!one)
			return NULL;
		if (all && !tk_profile_merge(all, one, err)) {
			tk_error_wrap(err, "cannot merge %s", *names);
			return NULL;
		}
		all = all ?: tk_move(one);
	}
	/* The event is chosen first, so that a filter cannot change which is the default. */
	if (!all || !tk_choose_event(all, inputs->reading.event, view, err) ||
	    !add_names(inputs, all, err) || !tk_profile_filter(all, &inputs->filter, err))
		return NULL;
	if (!count || (view->hides_other_metrics && !tk_metric_is_of_heap(all, view->metric)
	                   ? tk_profile_has_samples_of(all, view->metric)
	                   : all->samples.len > 1))
		return tk_move(all);
	tk_error_set(err, 0, "the filters leave no sample");
	return NULL;
}

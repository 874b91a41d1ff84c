#include "cli/inputs.h"

#include "cli/cli.h"
#include "profile/merge.h"
#include "record/rename.h"

enum {
	MODE = TK_LONG_ONLY,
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
	{ MODE, "mode", "MODE", "of a wall recording, keep only cpu or offcpu" },
	{ FROM, "from", "SECONDS", "keep the samples from this time on" },
	{ TO, "to", "SECONDS", "and before this time" },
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
	return !profile->failed || tk_fail_memory(err);
}

struct tk_profile *tk_inputs_read(struct tk_inputs *inputs, char *const *names,
                                  struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *all = NULL;

	for (; *names; names++) {
		tk_auto(tk_profile_free_local) struct tk_profile *one = tk_profile_new();

		if (!tk_input_read(&inputs->reading, *names, one, err) ||
		    (inputs->has_mode && !tk_profile_narrow(one, inputs->mode, err)))
			return NULL;
		if (all && !tk_profile_merge(all, one, err)) {
			tk_error_wrap(err, "cannot merge %s", *names);
			return NULL;
		}
		all = all ?: tk_move(one);
	}
	size_t count = all ? all->samples.len : 0;
	if (!all || !add_names(inputs, all, err) || !tk_profile_filter(all, &inputs->filter, err))
		return NULL;
	if (count == 1 || all->samples.len > 1)
		return tk_move(all);
	tk_error_set(err, 0, "the filters leave no sample");
	return NULL;
}

/* The options that say what to write and what it shows, and whether they fit a profile. */
#include "base/text.h"
#include "cli/io/outputs.h"
#include "profile/describe.h"

enum {
	FORMAT = TK_LONG_ONLY,
	BY,
	FRAMES,
	WEIGHT,
	ANNOTATE,
	LINES,
	TITLE,
	KIND,
	MINE,
	SOURCE_DIR,
	NO_SOURCE,
};

/* By those, from the first. --by has several. */
static const unsigned heeded_as[] = { 0,
	                                  0,
	                                  TK_HEEDS_FRAMES,
	                                  TK_HEEDS_WEIGHT,
	                                  TK_HEEDS_ANNOTATE,
	                                  TK_HEEDS_LINES,
	                                  TK_HEEDS_TITLE,
	                                  TK_HEEDS_KIND,
	                                  TK_HEEDS_MINE,
	                                  TK_HEEDS_SOURCES,
	                                  TK_HEEDS_SOURCES };

static const struct tk_option options[] = {
	{ 'o', "output", "FILE",
	  "a .html, .svg, .md, .json, .pprof, .folded or .tkb file; may be repeated" },
	{ FORMAT, "format", "NAME",
	  "html, svg, firefox, speedscope, pprof, folded, script, jfr, markdown or tkb" },
	{ 0 },
};

/* clang-format off */
#define FRAME_OPTIONS \
	{ FRAMES, "frames", "all|native|managed", "by default, all but a runtime's plumbing" }, \
	{ KIND, "kind", "KIND[,KIND]", "show only these frames: mine, package, stdlib, vm, kernel and so on" }, \
	{ MINE, "mine", "REGEX", "my code is what has such a name, source file, package or binary" }
#define SOURCE_OPTIONS \
	{ SOURCE_DIR, "source-dir", "DIR", "take source files from DIR, even unchecked; may be repeated" }
/* clang-format on */

static const struct tk_option frame_options[] = { FRAME_OPTIONS, { 0 } };
static const struct tk_option source_options[] = { SOURCE_OPTIONS, { 0 } };

static const struct tk_option view_options[] = {
	{ BY, "by", "WHAT",
	  "split stacks by thread, process, tid or none; by label:KEY, container, state, wait or "
	  "waker" },
	FRAME_OPTIONS,
	{ WEIGHT, "weight", "WHAT", "count samples, time (in nanoseconds) or events" },
	{ ANNOTATE, "annotate", NULL, "mark kernel, JIT and inlined frames with _[k], _[j] and _[i]" },
	{ LINES, "lines", NULL, "tell the lines of a function apart" },
	{ TITLE, "title", "TEXT", "the heading of a picture" },
	SOURCE_OPTIONS,
	{ NO_SOURCE, "no-source", NULL, "leave source code and instructions out" },
	{ 0 },
};

static bool take_split(struct tk_outputs *outputs, const char *argument, struct tk_error *err)
{
	enum {
		CONTAINER = TK_SPLIT_NONE,
		STATE,
		WAIT,
		WAKER
	};
	static const char *const choices[] = { "thread", "process", "tid",   "none", "container",
		                                   "state",  "wait",    "waker", NULL };
	struct tk_view *view = &outputs->options.view;
	unsigned choice;

	if (tk_starts_with(argument, "label:") && argument[strlen("label:")]) {
		if (view->by_label)
			return tk_fail(err, 0, "give only one label");
		outputs->given |= TK_HEEDS_BY_GROUP;
		return (view->by_label = argument + strlen("label:"));
	}
	if (!tk_parse_choice(argument, choices, &choice, err)) {
		tk_error_advise(err, "Or label:KEY, such as label:class.");
		return false;
	}
	view->by_container |= choice == CONTAINER;
	view->by_state |= choice == STATE;
	view->by_wait |= choice == WAIT;
	view->by_waker |= choice == WAKER;
	view->split = choice < CONTAINER ? TK_SPLIT_THREAD_NAME + choice : view->split;
	outputs->given |= choice < CONTAINER    ? TK_HEEDS_BY_THREAD
	                  : choice == CONTAINER ? TK_HEEDS_BY_GROUP
	                                        : TK_HEEDS_BY_STATE;
	return true;
}

static bool take_kinds(struct tk_view *view, const char *argument, struct tk_error *err)
{
	tk_auto_free char *list = strdup(argument);
	const char *names[TK_CATEGORY_COUNT + 2] = { "mine" };
	unsigned choice;

	memcpy(names + 1, tk_category_names, TK_CATEGORY_COUNT * sizeof(*names));
	for (char *rest = list, *kind; (kind = strsep(&rest, ","));) {
		if (!tk_parse_choice(strcmp(kind, "package") == 0 ? "gem" : kind, names, &choice, err))
			return false;
		view->categories |= choice ? 1U << (choice - 1) : TK_MY_CATEGORIES;
		if (strcmp(kind, "app") == 0)
			view->categories |= 1U << TK_CATEGORY_PROGRAM;
	}
	return list || tk_fail_memory(err);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_outputs *outputs = context;
	struct tk_view *view = &outputs->options.view;
	unsigned choice;

	outputs->given |= id >= TK_LONG_ONLY ? heeded_as[id - TK_LONG_ONLY] : 0;
	switch (id) {
	case 'o':
		return tk_outputs_add(outputs, argument, err);
	case FORMAT:
		return (outputs->format = tk_format_named(argument, err));
	case BY:
		return take_split(outputs, argument, err);
	case MINE:
		return tk_pattern_set(&outputs->mine, argument, err);
	case FRAMES:
		if (!tk_parse_choice(argument,
		                     (const char *[]){ "default", "all", "native", "managed", NULL },
		                     &choice, err))
			return false;
		view->frames = choice;
		return true;
	case WEIGHT:
		if (!tk_parse_choice(argument, (const char *[]){ "samples", "time", "events", NULL },
		                     &choice, err))
			return false;
		outputs->wants_time = choice == 1;
		view->measure = choice ? TK_MEASURE_WEIGHT : TK_MEASURE_TICKS;
		return true;
	case KIND:
		return take_kinds(view, argument, err);
	case SOURCE_DIR:
		if (access(argument, X_OK) != 0)
			return tk_fail(err, errno, "cannot look into %s", argument);
		return tk_vec_push(&outputs->places.folders, argument) || tk_fail_memory(err);
	case NO_SOURCE:
		return outputs->places.is_off = true;
	case ANNOTATE:
		return view->annotate = true;
	case LINES:
		return view->lines = true;
	default:
		outputs->options.title = argument;
		return true;
	}
}

struct tk_option_group tk_outputs_options(struct tk_outputs *outputs)
{
	return (struct tk_option_group){ options, take, outputs };
}

struct tk_option_group tk_outputs_view_options(struct tk_outputs *outputs)
{
	return (struct tk_option_group){ view_options, take, outputs };
}

struct tk_option_group tk_outputs_frame_options(struct tk_outputs *outputs)
{
	return (struct tk_option_group){ frame_options, take, outputs };
}

struct tk_option_group tk_outputs_source_options(struct tk_outputs *outputs)
{
	return (struct tk_option_group){ source_options, take, outputs };
}

bool tk_outputs_check_heeded(const struct tk_outputs *outputs, unsigned heeded, const char *printed,
                             struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer what = { 0 };

	tk_buffer_add_string(&what, printed ?: "");
	for (size_t i = 0; i < outputs->list.len; i++) {
		const struct tk_format *format = outputs->list.at[i].format;

		heeded |= tk_format_heeds(format);
		tk_buffer_printf(&what, "%sthe format %s", what.len ? " or " : "", format->name);
	}
	return tk_check_heeded(outputs->given, heeded, tk_buffer_string(&what), err);
}

bool tk_outputs_settle(struct tk_outputs *outputs, bool prints, struct tk_error *err)
{
	if (outputs->format && !outputs->list.len && !tk_outputs_add(outputs, "-", err))
		return false;
	if (prints && tk_outputs_named(outputs, "-"))
		return tk_fail(
			err, 0, "--json or a listing, and another output, cannot both go to standard output");
	return tk_outputs_choose_formats(outputs, err);
}

static bool has_wakers(const struct tk_profile *profile)
{
	for (size_t id = 1; id < profile->functions.len; id++) {
		if (profile->functions.at[id].kind == TK_KIND_WAKER)
			return true;
	}
	return false;
}

static bool has_label(const struct tk_profile *profile, const char *key)
{
	for (size_t id = 1; id < profile->labels.len; id++) {
		if (strcmp(tk_profile_text(profile, profile->labels.at[id].key), key) == 0)
			return true;
	}
	return false;
}

void tk_outputs_prepare(struct tk_outputs *outputs, struct tk_profile *profile)
{
	outputs->options.sources = tk_source_places_finder(&outputs->places);
	if (outputs->mine.text || profile->descriptions.len != profile->functions.len)
		tk_profile_describe(profile, &outputs->mine);
}

bool tk_outputs_suit(struct tk_outputs *outputs, struct tk_profile *profile, struct tk_error *err)
{
	const struct tk_metric *metric = &profile->metrics.at[outputs->options.view.metric];
	const char *label = outputs->options.view.by_label;

	tk_outputs_prepare(outputs, profile);
	if (label && !has_label(profile, label))
		return tk_fail(err, 0,
		               "no sample has the label '%s'\n'takibi report --list labels' lists them.",
		               label);
	if (outputs->options.view.by_waker && !has_wakers(profile))
		return tk_fail(err, 0,
		               "the recording has no wakers\nRecord with --mode wall --wakers, as root.");
	return !outputs->wants_time || tk_metric_is_time(profile, metric) ||
	       tk_fail(err, 0, "the recording counts %s, and has no time to weigh by",
	               tk_metric_what(profile, metric));
}

#include "cli/io/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/say.h"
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

void tk_outputs_clear(struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++)
		tk_file_clear(&outputs->list.at[i].file);
	tk_vec_clear(&outputs->list);
	tk_source_places_clear(&outputs->places);
	tk_pattern_clear(&outputs->mine);
}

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

static bool stat_folder(const char *name, struct stat *folder)
{
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };

	tk_buffer_printf(&path, "%.*s.", (int)(tk_basename(name) - name), name);
	return stat(tk_buffer_string(&path), folder) == 0;
}

static bool is_same_place(const char *a, const char *b)
{
	struct stat a_folder;
	struct stat b_folder;

	return strcmp(tk_basename(a), tk_basename(b)) == 0 && stat_folder(a, &a_folder) &&
	       stat_folder(b, &b_folder) && a_folder.st_dev == b_folder.st_dev &&
	       a_folder.st_ino == b_folder.st_ino;
}

bool tk_outputs_add(struct tk_outputs *outputs, const char *name, struct tk_error *err)
{
	struct tk_output output = { .file = {
									.name = name, .fd = -1, .replacing = TK_REPLACE_EARLIER } };

	for (size_t i = 0; i < outputs->list.len; i++) {
		if (is_same_place(outputs->list.at[i].file.name, name))
			return true;
	}
	return tk_vec_push(&outputs->list, output) || tk_fail_memory(err);
}

bool tk_outputs_choose_formats(struct tk_outputs *outputs, struct tk_error *err)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		struct tk_output *output = &outputs->list.at[i];
		const char *name = output->file.name;

		if (output->format)
			continue;
		if (outputs->format && !tk_ends_with(name, tk_format_tkb.extension))
			output->format = outputs->format;
		else if (strcmp(name, "-") == 0)
			output->format = &tk_format_folded;
		else if (!(output->format = tk_format_for_path(name, err)))
			return false;
	}
	return true;
}

struct tk_output *tk_outputs_named(const struct tk_outputs *outputs, const char *name)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		if (strcmp(outputs->list.at[i].file.name, name) == 0)
			return &outputs->list.at[i];
	}
	return NULL;
}

struct tk_output *tk_outputs_recording(const struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		if (outputs->list.at[i].format->is_recording)
			return &outputs->list.at[i];
	}
	return NULL;
}

bool tk_outputs_hold_all_events(const struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		if (!outputs->list.at[i].format->holds_several_metrics)
			return false;
	}
	return true;
}

/* A pipe stays open: closing it would tell its reader that all is said. */
bool tk_outputs_check(struct tk_outputs *outputs, struct tk_error *err)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		struct tk_file *file = &outputs->list.at[i].file;

		if (!tk_file_open(file, err))
			return false;
		if (file->path)
			tk_file_close(file);
	}
	return true;
}

bool tk_outputs_write_one(const struct tk_outputs *outputs, struct tk_output *output,
                          const struct tk_profile *profile, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer page = { 0 };
	struct tk_write_options how = outputs->options;
	struct tk_file *file = &output->file;
	bool is_page = output->format->embeds_sources;

	/* A page is made first, since the source files in it have a say in who may read it. */
	how.embedded = &output->embedded;
	if (is_page &&
	    !tk_format_write_to_buffer(output->format, file->name, profile, &how, &page, err))
		return false;
	file->readers = tk_readers_meet(outputs->readers, output->embedded.readers);
	if (file->fd < 0 && !tk_file_open(file, err))
		return false;
	tk_auto_close int fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	tk_auto_fclose FILE *out = fdopen(fd, "w");
	if (!out)
		return tk_fail(err, errno, "cannot write %s", file->name);
	tk_move_fd(&fd);
	if (is_page)
		fwrite(page.data, 1, page.len, out);
	else if (!tk_format_write(output->format, file->name, profile, &how, out, err))
		return false;
	if (fflush(out) != 0 || ferror(out) || fclose(tk_move(out)) != 0)
		return tk_fail(err, errno, "cannot write %s", file->name);
	return tk_file_place(file, output->format->is_recording, err);
}

bool tk_outputs_write(struct tk_outputs *outputs, const struct tk_profile *profile,
                      const struct tk_output *except)
{
	bool ok = true;

	for (size_t i = 0; i < outputs->list.len; i++) {
		struct tk_output *output = &outputs->list.at[i];
		struct tk_error err = { 0 };

		if (output == except)
			continue;
		output->is_written = tk_outputs_write_one(outputs, output, profile, &err);
		if (!output->is_written)
			tk_complain(&err);
		/* A pipe's reader waits for its end. */
		if (!output->is_written || !output->file.path)
			tk_file_close(&output->file);
		ok &= output->is_written;
	}
	return ok;
}

static void print_size(uint64_t bytes)
{
	if (bytes < 1000000)
		fprintf(stderr, " (%.0f KB)", (double)(bytes + 500) / 1e3);
	else
		fprintf(stderr, " (%.1f MB)", (double)bytes / 1e6);
}

static void announce(const struct tk_output *output)
{
	size_t count = output->embedded.files;
	struct stat file;

	if (output->file.number && output->file.replacing == TK_REPLACE_EARLIER)
		tk_say("note: another run has taken the name of this file, so it has a number");
	fputs("Wrote ", stderr);
	tk_text_write(stderr, output->file.name, TK_ESCAPE_PLAIN);
	if (stat(output->file.name, &file) == 0 && S_ISREG(file.st_mode))
		print_size((uint64_t)file.st_size);
	if (output->format->embeds_sources)
		fprintf(stderr, ", which embeds %zu source file%s", count, count == 1 ? "" : "s");
	fputs(output->format->opens_in_browser ? ": open it in a browser\n" : "\n", stderr);
}

bool tk_outputs_announce(const struct tk_outputs *outputs)
{
	size_t withheld = 0;
	bool ok = true;

	for (size_t i = 0; i < outputs->list.len; i++) {
		const struct tk_output *output = &outputs->list.at[i];
		const struct tk_file *file = &output->file;

		if (!output->is_written)
			continue;
		withheld = TK_MAX(withheld, output->embedded.withheld_files);
		if (file->path && !tk_is_file_at(file->fd, AT_FDCWD, file->name)) {
			tk_say("%s was removed or replaced as soon as it was written", file->name);
			ok = false;
		} else if (strcmp(file->name, "-") != 0) {
			announce(output);
		} else if (output->embedded.files) {
			tk_say("note: source files that the page embeds: %zu", output->embedded.files);
		}
	}
	if (withheld)
		tk_say("note: left out %zu source file%s for which the profile has no matching digest\n"
		       "To embed files unchecked, name their folder with --source-dir.",
		       withheld, withheld == 1 ? "" : "s");
	return ok;
}

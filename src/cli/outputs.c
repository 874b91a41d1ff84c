#include "cli/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/cli.h"

enum {
	FORMAT = TK_LONG_ONLY,
	BY,
	WEIGHT,
	ANNOTATE,
	LINES,
	TITLE,
};

static const struct tk_option options[] = {
	{ 'o', "output", "FILE", "a .svg, .folded or .tkb file to write; may be repeated" },
	{ FORMAT, "format", "NAME", "svg, folded or tkb, whatever the extension, but for .tkb" },
	{ BY, "by", "WHAT", "split stacks by thread (its name; the default), process or tid" },
	{ WEIGHT, "weight", "WHAT", "count samples, time (in nanoseconds) or events" },
	{ ANNOTATE, "annotate", NULL, "mark kernel, JIT and inlined frames with _[k], _[j] and _[i]" },
	{ LINES, "lines", NULL, "tell the lines of a function apart" },
	{ TITLE, "title", "TEXT", "the heading of a picture" },
	{ 0 },
};

void tk_outputs_clear(struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++)
		tk_file_close(&outputs->list.at[i].file);
	tk_vec_clear(&outputs->list);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_outputs *outputs = context;
	struct tk_view *view = &outputs->options.view;
	unsigned choice;

	switch (id) {
	case 'o':
		return tk_outputs_add(outputs, argument, err);
	case FORMAT:
		return (outputs->format = tk_format_named(argument, err));
	case BY:
		if (!tk_parse_choice(argument, (const char *[]){ "thread", "process", "tid", NULL },
		                     &choice, err))
			return false;
		view->split = choice;
		return true;
	case WEIGHT:
		if (!tk_parse_choice(argument, (const char *[]){ "samples", "time", "events", NULL },
		                     &choice, err))
			return false;
		view->measure = choice ? TK_MEASURE_WEIGHT : TK_MEASURE_TICKS;
		return true;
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

bool tk_outputs_add(struct tk_outputs *outputs, const char *name, struct tk_error *err)
{
	struct tk_output output = { .file = { .name = name, .fd = -1 } };

	return tk_outputs_named(outputs, name) || tk_vec_push(&outputs->list, output) ||
	       tk_fail_memory(err);
}

bool tk_outputs_choose_formats(struct tk_outputs *outputs, struct tk_error *err)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		struct tk_output *output = &outputs->list.at[i];
		const char *name = output->file.name;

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

struct tk_output *tk_outputs_in_format(const struct tk_outputs *outputs,
                                       const struct tk_format *format)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		if (outputs->list.at[i].format == format)
			return &outputs->list.at[i];
	}
	return NULL;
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

static bool write_output(struct tk_output *output, const struct tk_profile *profile,
                         const struct tk_write_options *how, struct tk_error *err)
{
	tk_auto(tk_file_close) struct tk_file file = output->file;

	output->file.fd = -1;
	if (file.fd < 0 && !tk_file_open(&file, err))
		return false;
	tk_auto_fclose FILE *out = fdopen(file.fd, "w");
	if (!out)
		return tk_fail(err, errno, "cannot write %s", file.name);
	file.fd = -1;
	if (!output->format->write(profile, how, out, err))
		return false;
	if (fflush(out) != 0 || ferror(out) || fclose(tk_move(out)) != 0)
		return tk_fail(err, errno, "cannot write %s", file.name);
	return tk_file_place(&file, output->format == &tk_format_tkb, err);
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
		output->is_written = write_output(output, profile, &outputs->options, &err);
		if (!output->is_written)
			tk_complain(&err);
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

void tk_outputs_announce(const struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++) {
		const struct tk_output *output = &outputs->list.at[i];
		struct stat file;

		if (!output->is_written || strcmp(output->file.name, "-") == 0)
			continue;
		fputs("Wrote ", stderr);
		tk_text_write(stderr, output->file.name, TK_ESCAPE_PLAIN);
		if (stat(output->file.name, &file) == 0 && S_ISREG(file.st_mode))
			print_size((uint64_t)file.st_size);
		fputs(output->format == &tk_format_svg ? ": open it in a browser\n" : "\n", stderr);
	}
}

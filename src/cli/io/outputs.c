/* Writing the outputs, and saying so. */
#include "cli/io/outputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/say.h"

void tk_outputs_clear(struct tk_outputs *outputs)
{
	for (size_t i = 0; i < outputs->list.len; i++)
		tk_file_clear(&outputs->list.at[i].file);
	tk_vec_clear(&outputs->list);
	tk_source_places_clear(&outputs->places);
	tk_pattern_clear(&outputs->mine);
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

#include "cli/io/input.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/slice.h"
#include "base/text.h"
#include "cli/say.h"
#include "format/read.h"
#include "perfdata/import.h"
#include "profile/events.h"

#define PATIENCE_NS (500 * TK_MS)
#define REDRAW_NS (100 * TK_MS)
#define PIPE_SIZE ((int)TK_MIB)

enum {
	SYMFS = TK_LONG_ONLY,
	BUILD_ID_DIR,
	KALLSYMS,
	EVENT,
	ARGUMENTS,
};

static const struct tk_option options[] = {
	{ EVENT, "event", "EVENT", "of several events, take this one (default: the first listed)" },
	{ SYMFS, "symfs", "DIR", "look for the binaries of a perf.data file in DIR first" },
	{ BUILD_ID_DIR, "buildid-dir", "DIR", "perf's cache of binaries (default: ~/.debug)" },
	{ KALLSYMS, "kallsyms", "FILE", "the kernel symbols for a perf.data file" },
	{ ARGUMENTS, "arguments", NULL, "keep all of the command's arguments, not only files' names" },
	{ 0 },
};

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_reading *reading = context;
	const char **values[] = { &reading->places.symfs, &reading->places.cache,
		                      &reading->places.kallsyms, &reading->event };

	if (id == ARGUMENTS)
		return reading->keeps_arguments = true;
	*values[id - SYMFS] = argument;
	return id == EVENT || access(argument, R_OK) == 0 ||
	       tk_fail(err, errno, "cannot read %s", argument);
}

struct tk_option_group tk_reading_options(struct tk_reading *reading)
{
	return (struct tk_option_group){ options, take, reading };
}

char *tk_usual_input(void)
{
	struct stat own;
	struct stat perf;
	bool has_own = stat("takibi.tkb", &own) == 0;

	return stat("perf.data", &perf) == 0 && (!has_own || perf.st_mtime > own.st_mtime)
	           ? "perf.data"
	           : "takibi.tkb";
}

static void show_progress(void *context, uint64_t bytes)
{
	struct tk_input *input = context;
	uint64_t now_ns = tk_now_ns();

	/* A pipe can be silent for as long as it likes before it starts. */
	input->show_ns = input->show_ns ?: now_ns + PATIENCE_NS;
	if (now_ns < input->show_ns)
		return;
	input->show_ns = now_ns + REDRAW_NS;
	if (input->size >= bytes && bytes)
		tk_progress_show(&input->line, "takibi: reading, %.0f%% of %.0f MB",
		                 tk_percent(bytes, input->size), (double)input->size / 1e6);
	else
		tk_progress_show(&input->line, "takibi: reading, %.0f MB so far", (double)bytes / 1e6);
}

bool tk_input_open(struct tk_input *input, const char *name, struct tk_error *err)
{
	bool is_standard = strcmp(name, "-") == 0;
	int fd = is_standard ? STDIN_FILENO : open(name, O_RDONLY | O_CLOEXEC);
	struct stat file = { 0 };

	input->name = is_standard ? "standard input" : name;
	input->own_fd = TK_MAX(fd, 0);
	if (fd < 0 || fstat(fd, &file) != 0 || S_ISDIR(file.st_mode)) {
		tk_error_set(err, S_ISDIR(file.st_mode) ? EISDIR : errno, "cannot read %s", input->name);
		if (err->code == ENOENT)
			tk_error_advise(err, "'takibi record -- COMMAND' makes a recording.");
		return false;
	}
	if (isatty(fd))
		tk_say("reading from the terminal; Ctrl-D ends the input");
	/* So that its writer runs on while a block is worked on. */
	if (S_ISFIFO(file.st_mode))
		fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	input->readers = tk_readers_of(fd);
	input->size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
	tk_stream_of_fd(&input->stream, fd);
	input->stream.on_progress = isatty(fd) ? NULL : show_progress;
	input->stream.context = input;
	input->content = tk_sniff(&input->stream);
	return true;
}

void tk_say_notes(const char *name, struct tk_buffer *notes)
{
	for (struct tk_slice rest = tk_slice_of(tk_buffer_string(notes)); rest.len;) {
		struct tk_slice line = tk_slice_take(&rest, '\n');

		tk_say("note: %s%s%.*s", name ?: "", name ? ": " : "", TK_SLICE_ARGS(line));
	}
	tk_buffer_clear(notes);
}

void tk_input_close(struct tk_input *input)
{
	tk_progress_erase(&input->line);
	tk_say_notes(input->name, &input->notes);
	tk_stream_clear(&input->stream);
	if (input->own_fd)
		close(input->own_fd);
	input->own_fd = 0;
}

static bool conclude(struct tk_input *input, enum tk_read_result result, struct tk_reading *reading,
                     struct tk_error *err)
{
	tk_progress_erase(&input->line);
	reading->readers = tk_readers_meet(reading->readers, input->readers);
	if (result == TK_READ_WHOLE || (result == TK_READ_UNFINISHED && reading->is_quiet))
		return true;
	tk_error_wrap(err, "%s", input->name);
	if (result == TK_READ_FAILED)
		return false;
	reading->was_damaged |= result == TK_READ_DAMAGED;
	tk_say("%s%s\nWhat follows is from the part before that.",
	       result == TK_READ_UNFINISHED ? "warning: " : "", err->message);
	return true;
}

bool tk_input_settle(struct tk_input *input, bool was_read, struct tk_reading *reading,
                     struct tk_error *err)
{
	enum tk_read_result result = was_read ? TK_READ_WHOLE : TK_READ_FAILED;

	return conclude(input, tk_read_result_after(&input->stream, result, err), reading, err);
}

static enum tk_read_result import(const struct tk_reading *reading, struct tk_input *input,
                                  struct tk_profile *profile, struct tk_error *err)
{
	struct tk_archive_places places = reading->places;
	char cache[PATH_MAX];
	struct rlimit files;

	snprintf(cache, sizeof(cache), "%s/.debug", getenv("HOME") ?: ".");
	places.cache = places.cache ?: getenv("PERF_BUILDID_DIR") ?: cache;
	/* Each binary of a whole machine stays open. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return tk_import_perf_data(profile, &input->stream, &places, reading->keeps_arguments,
	                           &input->notes, err);
}

static enum tk_read_result read_format(struct tk_reading *reading, struct tk_input *input,
                                       struct tk_profile *profile, struct tk_error *err)
{
	struct tk_read_options how = { reading->wants_before, .notes = input->notes };
	enum tk_read_result result =
		tk_format_read_stream(profile, &input->stream, input->content, &how, err);

	input->notes = how.notes;
	if (how.was_comparison && !reading->wants_before && !reading->wants_after)
		tk_buffer_add_string(&input->notes,
		                     "each line has two counts, and this is about the second; "
		                     "'takibi diff FILE' compares them\n");
	return result;
}

static void note_unsampled_event(const struct tk_profile *profile, struct tk_buffer *notes)
{
	uint32_t shown = tk_profile_default_metric(profile);
	const struct tk_metric *listed = &profile->metrics.at[profile->metrics.len > 1];

	if (listed != &profile->metrics.at[shown])
		tk_buffer_printf(notes,
		                 "%s, the event that it lists first, has no samples and is left out\n",
		                 tk_profile_text(profile, listed->name));
}

bool tk_input_read_open(struct tk_reading *reading, struct tk_input *input,
                        struct tk_profile *profile, struct tk_error *err)
{
	if (!profile)
		return tk_fail_memory(err);
	enum tk_read_result result = input->content == TK_CONTENT_PERF_DATA
	                                 ? import(reading, input, profile, err)
	                                 : read_format(reading, input, profile, err);
	if (result == TK_READ_DAMAGED && profile->samples.len <= 1)
		result = TK_READ_FAILED;
	if (result != TK_READ_FAILED && !tk_profile_check_totals(profile, err))
		result = TK_READ_FAILED;
	/* Most formats have no place for what a profile is of. */
	if (!*tk_profile_fact_text(profile, TK_FACT_TARGET))
		tk_profile_set_text(profile, TK_FACT_TARGET, input->name);
	if (result != TK_READ_FAILED && !reading->event)
		note_unsampled_event(profile, &input->notes);
	return conclude(input, result, reading, err);
}

bool tk_input_read(struct tk_reading *reading, const char *name, struct tk_profile *profile,
                   struct tk_error *err)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };

	return tk_input_open(&input, name, err) && tk_input_read_open(reading, &input, profile, err);
}

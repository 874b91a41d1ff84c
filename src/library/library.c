/* The public API of include/takibi.h. */
#include <takibi.h>

#include "base/clock.h"
#include "base/file.h"
#include "format/format.h"
#include "library/session.h"
#include "report/source_places.h"
#include "source/notes.h"

struct tk_recording {
	struct tk_profile *profile;
};

static _Thread_local struct tk_error last_error;

static bool take_options(struct tk_session_options *wanted, const struct tk_options *options,
                         struct tk_error *err)
{
	struct tk_options given = TK_OPTIONS;

	if (options && options->size < sizeof(options->size))
		return tk_fail(err, 0, "the options have no size\nStart them as TK_OPTIONS.");
	for (size_t i = sizeof(given); options && i < options->size; i++) {
		if (((const char *)options)[i])
			return tk_fail(err, 0, "an option is set that libtakibi " TK_VERSION " does not have");
	}
	if (options)
		memcpy(&given, options, TK_MIN(options->size, sizeof(given)));
	if (given.time > TK_TIME_WALL || given.frequency_hz > TK_SESSION_MOST_HZ)
		return tk_fail(err, 0,
		               "the time must be TK_TIME_CPU or TK_TIME_WALL, and the frequency at most %d",
		               TK_SESSION_MOST_HZ);
	wanted->mode = given.time == TK_TIME_WALL ? TK_MODE_WALL : TK_MODE_CPU;
	wanted->frequency_hz = given.frequency_hz;
	return true;
}

bool tk_start(const struct tk_options *options)
{
	struct tk_session_options wanted = { .fd = -1 };

	return take_options(&wanted, options, &last_error) && tk_session_start(&wanted, &last_error);
}

struct tk_recording *tk_stop(void)
{
	tk_auto_free struct tk_recording *recording = malloc(sizeof(*recording));
	bool ok =
		recording ? tk_session_stop(&recording->profile, &last_error) : tk_fail_memory(&last_error);

	return ok ? tk_move(recording) : NULL;
}

void tk_label(const char *key, const char *value)
{
	if (key && *key)
		tk_notes_add(TK_EVENT_LABEL, &(struct tk_note){ key, value ?: "" });
}

void tk_mark(const char *name, uint64_t since_ns)
{
	if (name)
		tk_notes_add(TK_EVENT_MARK, &(struct tk_note){ name, "", since_ns });
}

uint64_t tk_time_ns(void)
{
	return tk_now_ns();
}

bool tk_write(const struct tk_recording *recording, const char *path)
{
	struct tk_embedded embedded = { 0 };
	struct tk_write_options options = { .sources = tk_source_places_finder(NULL),
		                                .embedded = &embedded };
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	struct tk_error *err = &last_error;

	if (!recording || !path)
		return tk_fail(err, 0, "tk_write() needs a recording and a path");
	const struct tk_format *format = tk_format_for_path(path, err);
	if (!format ||
	    !tk_format_write_to_buffer(format, path, recording->profile, &options, &bytes, err))
		return false;
	tk_auto_close int fd = tk_overwrite_for(path, embedded.readers);
	return (fd >= 0 && tk_write_all(fd, bytes.data, bytes.len) && close(tk_move_fd(&fd)) == 0) ||
	       tk_fail(err, errno, "cannot write %s", path);
}

void tk_recording_free(struct tk_recording *recording)
{
	if (recording)
		tk_profile_free(recording->profile);
	free(recording);
}

const char *tk_last_error(void)
{
	return last_error.message;
}

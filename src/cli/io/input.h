/* Reading one file, of whatever kind. Main thread only. */
#pragma once

#include "base/readers.h"
#include "cli/io/progress.h"
#include "cli/options/options.h"
#include "format/sniff.h"
#include "perfdata/archive.h"
#include "profile/profile.h"

/* Zeroed, it is ready. */
struct tk_reading {
	struct tk_archive_places places;
	const char *event; /* for tk_choose_event(): reading keeps all */
	bool wants_before; /* these two are for folded stacks that are known to have two counts */
	bool wants_after;
	bool keeps_arguments;      /* of the command in a perf.data file */
	bool is_quiet;             /* about a recording that is unfinished */
	bool was_damaged;          /* so only a part was read, and the command should fail in the end */
	struct tk_readers readers; /* who may read all that has been read */
};

/* --symfs, --event and the like. */
struct tk_option_group tk_reading_options(struct tk_reading *reading);

/* An open file, which shows its progress once that takes long. Zeroed, it is closed. It must not
 * move. */
struct tk_input {
	const char *name; /* for messages */
	struct tk_stream stream;
	enum tk_content content;
	struct tk_buffer notes; /* a line for each thing to tell the user when it is closed */

	int own_fd; /* 0 for none */
	struct tk_readers readers;
	uint64_t size;
	uint64_t show_ns;
	struct tk_progress_line line;
};

/* "-" is standard input. */
bool tk_input_open(struct tk_input *input, const char *name, struct tk_error *err);
void tk_input_close(struct tk_input *input);

/* For after a reader of text has had the stream. It names the file in an error, and complains of a
 * failure that left something to go on with. */
bool tk_input_settle(struct tk_input *input, bool was_read, struct tk_reading *reading,
                     struct tk_error *err);

/* The profile is new; NULL counts as a lack of memory. */
bool tk_input_read(struct tk_reading *reading, const char *name, struct tk_profile *profile,
                   struct tk_error *err);
bool tk_input_read_open(struct tk_reading *reading, struct tk_input *input,
                        struct tk_profile *profile, struct tk_error *err);

/* takibi.tkb, or perf.data if that is the only one or the newer. */
char *tk_usual_input(void);

/* Says each line of them, after the name of their file, which may be NULL. */
void tk_say_notes(const char *name, struct tk_buffer *notes);

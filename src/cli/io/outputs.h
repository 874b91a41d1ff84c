/* The files that a command was asked to write, and the options that say how. Main thread only. */
#pragma once

#include "base/pattern.h"
#include "cli/io/file.h"
#include "cli/io/heeded.h"
#include "cli/options/options.h"
#include "format/format.h"
#include "report/source_places.h"

struct tk_output {
	struct tk_file file;
	const struct tk_format *format;
	bool is_written;
	struct tk_embedded embedded;
};

/* Zeroed, it is empty. */
struct tk_outputs {
	TK_VEC(struct tk_output) list;
	const struct tk_format *format; /* from --format */
	struct tk_write_options options;
	struct tk_source_places places;
	struct tk_readers readers; /* of what the profile was read from */
	bool wants_time;           /* by --weight */
	struct tk_pattern mine;
	unsigned given; /* a set of enum tk_heeded */
};

void tk_outputs_clear(struct tk_outputs *outputs);

/* -o and --format; and --by and the rest. */
struct tk_option_group tk_outputs_options(struct tk_outputs *outputs);
struct tk_option_group tk_outputs_view_options(struct tk_outputs *outputs);
/* Of the second, only --frames, --kind and --mine; and only --source-dir. */
struct tk_option_group tk_outputs_frame_options(struct tk_outputs *outputs);
struct tk_option_group tk_outputs_source_options(struct tk_outputs *outputs);

/* Chooses the formats, for a command that may have something else for standard output. */
bool tk_outputs_settle(struct tk_outputs *outputs, bool prints, struct tk_error *err);
/* Then refuses an option that no format heeds, nor what is printed, which `printed` names. */
bool tk_outputs_check_heeded(const struct tk_outputs *outputs, unsigned heeded, const char *printed,
                             struct tk_error *err);
/* Readies the options and a profile for each other. */
void tk_outputs_prepare(struct tk_outputs *outputs, struct tk_profile *profile);
/* The same, and whether they fit the profile, which has been read into their view. */
bool tk_outputs_suit(struct tk_outputs *outputs, struct tk_profile *profile, struct tk_error *err);

/* name is borrowed. Its format is left for tk_outputs_choose_formats(). */
bool tk_outputs_add(struct tk_outputs *outputs, const char *name, struct tk_error *err);
bool tk_outputs_choose_formats(struct tk_outputs *outputs, struct tk_error *err);

/* The first with this name, or the first recording; NULL if there is none. */
struct tk_output *tk_outputs_named(const struct tk_outputs *outputs, const char *name);
struct tk_output *tk_outputs_recording(const struct tk_outputs *outputs);

bool tk_outputs_hold_all_events(const struct tk_outputs *outputs);

/* Makes sure that each can be written, and leaves nothing behind. */
bool tk_outputs_check(struct tk_outputs *outputs, struct tk_error *err);

/* Writes one, and leaves its file open. */
bool tk_outputs_write_one(const struct tk_outputs *outputs, struct tk_output *output,
                          const struct tk_profile *profile, struct tk_error *err);

/* Writes all but `except`, which may be NULL. Reports each failure itself, and goes on. */
bool tk_outputs_write(struct tk_outputs *outputs, const struct tk_profile *profile,
                      const struct tk_output *except);

/* Lists the files that were written, on standard error. False, with a complaint, if one of them is
 * no longer there. */
bool tk_outputs_announce(const struct tk_outputs *outputs);

/* Reading one file, of whatever kind. Main thread only. */
#pragma once

#include "cli/options.h"
#include "profile/profile.h"

/* Zeroed, it is ready. */
struct tk_reading {
	bool is_quiet;    /* about a recording that is unfinished */
	bool was_damaged; /* so only a part was read, and the command should fail in the end */
};

/* "-" is standard input. The profile is new; NULL counts as a lack of memory. */
bool tk_input_read(struct tk_reading *reading, const char *name, struct tk_profile *profile,
                   struct tk_error *err);

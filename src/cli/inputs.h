/* Reading the profiles that a command was given, and the options that narrow them. Main thread
 * only. */
#pragma once

#include "cli/input.h"
#include "profile/filter.h"

/* Zeroed, it keeps everything. */
struct tk_inputs {
	struct tk_filter filter;
	bool has_mode;
	enum tk_mode mode;
	TK_VEC(const char *) debug_folders;
	struct tk_reading reading;
};

void tk_inputs_clear(struct tk_inputs *inputs);
struct tk_option_group tk_inputs_options(struct tk_inputs *inputs);

/* Merges the files, up to a NULL, and narrows the result. "-" is standard input. */
struct tk_profile *tk_inputs_read(struct tk_inputs *inputs, char *const *names,
                                  struct tk_error *err);

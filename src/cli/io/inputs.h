/* Reading the profiles that a command was given, and the options that narrow them. Main thread
 * only. */
#pragma once

#include "cli/io/event.h"
#include "cli/io/store_input.h"
#include "report/source_places.h"

/* Zeroed, it keeps everything. */
struct tk_inputs {
	struct tk_filter filter;
	const char *since;
	const char *until;
	bool has_mode;
	enum tk_mode mode;
	TK_VEC(const char *) debug_folders;
	struct tk_reading reading;
};

void tk_inputs_clear(struct tk_inputs *inputs);
struct tk_option_group tk_inputs_options(struct tk_inputs *inputs);

/* Has binaries looked for where --symfs and --debug-dir say. False when memory runs out. */
bool tk_inputs_add_binary_folders(const struct tk_inputs *inputs, struct tk_source_places *places);

/* From --since and --until, which may count back from now. */
bool tk_inputs_period(const struct tk_inputs *inputs, struct tk_period *period,
                      struct tk_error *err);
/* Applies the mode and the filters, but for those on time. */
bool tk_inputs_narrow(const struct tk_inputs *inputs, struct tk_profile *profile,
                      struct tk_error *err);

/* Merges the files and folders, up to a NULL, and narrows the result. "-" is standard input. A name
 * may be that of a tk_selection. It points the view at the event that --event names, or the
 * default. */
struct tk_profile *tk_inputs_read(struct tk_inputs *inputs, char *const *names,
                                  struct tk_view *view, struct tk_error *err);

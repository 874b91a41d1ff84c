/* How `perf script` text is to be folded. A collapse and its workers share them. */
#pragma once

#include "format/script_line.h"

struct tk_collapse_options {
	bool with_pid;
	bool with_tid;
	bool marks_kernel;
	bool marks_jit;
	bool with_addresses; /* of frames without a symbol */
	bool with_source_lines;
	const char *event; /* NULL for the first */
	unsigned workers;  /* at least 1 */

	/* May be NULL. Adds the frame's functions, outermost first and joined by semicolons, or
	 * nothing. It is called from any thread, but from one at a time. */
	void (*expand)(void *context, const struct tk_script_frame *frame, struct tk_buffer *names);
	void *context;
};

/* From `perf script` text to folded stacks, as stackcollapse-perf.pl makes them. It works on
 * threads of its own, and its memory follows the number of distinct stacks. One caller at a time.
 */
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

struct tk_collapse;

/* The options must outlive it. NULL when memory runs out. */
struct tk_collapse *tk_collapse_new(const struct tk_collapse_options *options);
void tk_collapse_free(struct tk_collapse *collapse);
TK_DEFINE_AUTO(tk_collapse_free, struct tk_collapse)

/* Adds the samples of a decoded stream, up to its end or its failure. Adds a line to the notes for
 * each thing that the user should know. */
bool tk_collapse_add(struct tk_collapse *collapse, struct tk_stream *text, struct tk_buffer *notes,
                     struct tk_error *err);

/* Writes the lines in order. It fails if there are none. Stream errors are left in `out`. */
bool tk_collapse_write(struct tk_collapse *collapse, FILE *out, struct tk_buffer *notes,
                       struct tk_error *err);

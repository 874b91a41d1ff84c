/* From `perf script` text to folded stacks, as stackcollapse-perf.pl makes them. It works on
 * threads of its own, and its memory follows the number of distinct stacks. One caller at a time.
 */
#pragma once

#include "standins/collapse_options.h"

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

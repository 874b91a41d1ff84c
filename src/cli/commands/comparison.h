/* Two inputs as one profile to compare, for `diff` and `serve`. Main thread only. */
#pragma once

#include "cli/io/inputs.h"
#include "cli/io/outputs.h"

/* Reads and merges them, and tells the diff where the second begins. The same pointer twice is one
 * input with two counts. */
struct tk_profile *tk_comparison_read(struct tk_inputs *inputs, struct tk_diff *diff, char **names,
                                      struct tk_view *view, struct tk_error *err);

/* Has the outputs show the diff, which is built. They borrow it, and the JSON that is added to the
 * buffer. */
bool tk_comparison_show(struct tk_outputs *outputs, const struct tk_diff *diff,
                        struct tk_buffer *json, struct tk_error *err);

/* Writes the viewer for the comparison of two inputs. */
bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err);

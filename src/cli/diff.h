/* What `diff` shares with `serve`. Main thread only. */
#pragma once

#include "cli/inputs.h"
#include "cli/outputs.h"

/* Writes the viewer for the comparison of two inputs. */
bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err);

/* What `diff`, `compare` and `serve` share: runs of two sides as one profile, the options about
 * the result, and the gate. Main thread only. */
#pragma once

#include "cli/io/inputs.h"
#include "cli/io/outputs.h"

/* Zeroed, it is empty. */
struct tk_comparison {
	struct tk_outputs outputs;
	struct tk_diff diff;
	struct tk_buffer names[2]; /* of the sides */
	bool json;
	bool by_total;
	uint64_t limit;
	bool has_gate; /* at the diff's tolerance */
	bool prints;
	bool was_damaged;
};

void tk_comparison_clear(struct tk_comparison *c);
struct tk_option_group tk_comparison_options(struct tk_comparison *c);
/* `prints` says that the table is printed even beside outputs. */
bool tk_comparison_settle(struct tk_comparison *c, bool prints, struct tk_error *err);

/* Reads each side's inputs, up to a NULL, as its runs, and names the sides. The same name twice, by
 * its address, is one input with two counts. */
struct tk_profile *tk_comparison_read(struct tk_comparison *c, struct tk_inputs *inputs,
                                      char *const *const sides[2], struct tk_error *err);

/* Builds the diff of a profile that has all the runs. */
bool tk_comparison_build(struct tk_comparison *c, struct tk_profile *both, struct tk_error *err);

/* Prints it, writes the outputs, and gives the exit status. */
int tk_comparison_conclude(struct tk_comparison *c, const struct tk_profile *both);

/* Writes the viewer for the comparison of two inputs. */
bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err);

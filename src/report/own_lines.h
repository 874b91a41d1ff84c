/* The lines of the user's own code that the time is spent under. A sample counts for the innermost
 * such line on its stack, with all that libraries and the kernel did for it. One thread at a time.
 */
#pragma once

#include "report/listing.h"
#include "report/sums.h"

struct tk_own_line {
	uint32_t frame;
	uint32_t callee; /* the function of a library that has most of its cost, or 0 */
	uint64_t value;
};

typedef TK_VEC(struct tk_own_line) tk_own_lines;

/* Fills an empty list, the costliest first. */
bool tk_find_own_lines(tk_own_lines *lines, const struct tk_listing *listing, struct tk_error *err);

/* Adds "parse (shop.c:12) → strtod". */
void tk_add_own_line(struct tk_buffer *text, const struct tk_profile *profile,
                     const struct tk_own_line *line);

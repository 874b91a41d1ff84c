/* A comparison as text, or as JSON. One thread at a time. */
#pragma once

#include "base/text.h"
#include "profile/diff.h"

/* `limit` is the most functions to list. The table is headed by the two sides' names. */
void tk_diff_print_table(const struct tk_diff *diff, const char *const names[2], size_t limit,
                         FILE *out);
void tk_diff_print_json(const struct tk_diff *diff, size_t limit, FILE *out);

/* The parts of those that Markdown has too. The first is a sentence, and the second two more. */
void tk_diff_print_verdict(const struct tk_diff *diff, FILE *out);
void tk_diff_print_limits(const struct tk_diff *diff, FILE *out);
/* "5 runs of 1.20 s ± 10 ms", or "1,200 samples". */
void tk_diff_print_side(const struct tk_diff *diff, int side, FILE *out);

/* A shift as the table has it: before, after, and the change. */
struct tk_shift_text {
	struct tk_short_text cells[3];
};
struct tk_shift_text tk_shift_text(const struct tk_diff *diff, const struct tk_shift *shift);

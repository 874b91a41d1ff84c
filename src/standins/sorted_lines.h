/* Folded lines, to be written in the order of their bytes with the counts of equal ones summed.
 * Their text is many times as large as their distinct names, so they are kept as a trie of names,
 * and spelt out only as they are written. One thread at a time. */
#pragma once

#include "base/blobs.h"
#include "base/slice.h"
#include "profile/trie.h"
#include "profile/view.h"

/* What the lists in a trie count for. */
struct tk_line_count {
	uint32_t entry;
	uint64_t count;
};

struct tk_line_counts {
	TK_VEC(struct tk_line_count) list;
	struct tk_map places; /* in the list, plus 1, by entry */
};

/* False when memory runs out, as are the others below. */
bool tk_line_counts_add(struct tk_line_counts *counts, uint32_t entry, uint64_t count);
void tk_line_counts_clear(struct tk_line_counts *counts);

/* Zeroed, with its trie begun, it is empty. */
struct tk_sorted_lines {
	struct tk_blobs names; /* none has a semicolon */
	struct tk_trie trie;
	struct tk_line_counts counts; /* of any entry but 0 */
};

void tk_sorted_lines_clear(struct tk_sorted_lines *lines);

/* Adds to `ids` the names that semicolons part the text into: one more than it has of them. */
bool tk_sorted_lines_split(struct tk_sorted_lines *lines, struct tk_slice text, tk_ids *ids);

/* Stream errors are left in `out`. */
bool tk_sorted_lines_write(const struct tk_sorted_lines *lines, FILE *out);

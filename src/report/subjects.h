/* The functions that --callers, --source and --asm are about. One thread at a time. */
#pragma once

#include "report/listing.h"

struct tk_subject {
	uint64_t key;      /* for sorting */
	uint32_t function; /* as from tk_same_function() */
	uint32_t frame;
	uint64_t self;
	uint64_t total;
};

/* Zeroed, it is empty. */
struct tk_subjects {
	struct tk_tree tree;
	TK_VEC(struct tk_subject) list; /* the hottest first */
};

/* Builds the tree of that view, and finds the functions with exactly the listing's name, or else
 * the hottest that it matches. With no name, it is those that run the most. It fails if there are
 * none. */
bool tk_subjects_find(struct tk_subjects *subjects, const struct tk_listing *listing,
                      const struct tk_view *view, struct tk_error *err);
void tk_subjects_clear(struct tk_subjects *subjects);

/* "parse: 25.0% of all". */
void tk_subjects_print_heading(const struct tk_subjects *subjects, const struct tk_listing *listing,
                               size_t index);

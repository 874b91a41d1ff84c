/* Where a stack is, as its author would say it: the innermost function of the user's own code, and
 * its next callers there. The listings of waits and locks add time up by these. One thread at a
 * time. */
#pragma once

#include "profile/flat.h"
#include "report/listing.h"
#include "report/sums.h"

#define TK_PLACE_DEPTH 3

struct tk_place {
	uint32_t functions[TK_PLACE_DEPTH]; /* innermost first; the later ones may be 0 */
	uint32_t file;
	uint32_t line;
	uint32_t is_in_library; /* the stack has none of the user's own code */
};

/* Zeroed, it is empty. */
struct tk_places {
	struct tk_flat flat; /* with all frames and wakers, and weights for values */
	TK_TABLE(struct tk_place) list;
	struct tk_map of_steps;
	uint8_t *function_ranks;
	bool failed;
};

/* For the samples of one metric. */
bool tk_places_build(struct tk_places *places, const struct tk_profile *profile, uint32_t metric,
                     struct tk_error *err);
void tk_places_clear(struct tk_places *places);

/* The id of the place of a stack, given its last step. 0 for an empty stack, or when memory runs
 * out. */
uint32_t tk_place_of(struct tk_places *places, uint32_t leaf);

/* "readCache (Svc.java:8) < handle" */
void tk_place_print(const struct tk_profile *profile, const struct tk_place *place, FILE *out);
/* The members "name", "file", "line" and "callers" of an object. */
void tk_place_print_json(const struct tk_profile *profile, const struct tk_place *place, FILE *out);

/* Functions ranked by what they cost. One thread at a time. */
#pragma once

#include "profile/tree.h"

/* Strings are valid as long as both the ranking and its profile. */
struct tk_ranked {
	const char *name;
	uint32_t function;  /* one of the profile's with that name, or 0 */
	const char *binary; /* a path, or "" */
	uint32_t kind;
	enum tk_origin origin;
	const char *package;
	uint64_t self;
	uint64_t total;       /* a sample counts once, however deep the recursion */
	uint64_t self_before; /* these two are for a comparison, where functions go by name alone */
	uint64_t total_before;
};

struct tk_ranking {
	struct tk_tree tree;
	TK_VEC(struct tk_ranked) functions;
	uint64_t whole;
};

/* Fills an empty ranking, by self. */
bool tk_ranking_build(struct tk_ranking *ranking, const struct tk_profile *profile,
                      const struct tk_view *view, struct tk_error *err);
void tk_ranking_sort_by_total(struct tk_ranking *ranking);
void tk_ranking_clear(struct tk_ranking *ranking);

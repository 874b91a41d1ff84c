/* Weights, added up by keys of three numbers. One thread at a time. */
#pragma once

#include "profile/view.h"

struct tk_sum_key {
	uint32_t a, b, c;
	uint32_t is_used; /* so that a key of zeros is a row too */
};

/* Zeroed, it is empty. */
struct tk_sums {
	TK_TABLE(struct tk_sum_key) keys;
	TK_VEC(uint64_t) weights; /* by the key's id */
	tk_ids ranked;            /* the ids, largest first */
	bool failed;
};

void tk_sums_clear(struct tk_sums *sums);
/* Returns the key's id, or 0 when memory runs out. */
uint32_t tk_sums_add(struct tk_sums *sums, uint32_t a, uint32_t b, uint32_t c, uint64_t weight);
/* Fills `ranked`. False if memory has run out, now or before. */
bool tk_sums_rank(struct tk_sums *sums);

/* A new stack adds a *chain* of rows to its profile: each is the caller of the next. Deep stacks
 * that differ make millions of rows in few chains, so whatever is worked out for each stack is kept
 * only at the ends of chains, and carried along in between. One thread at a time. */
#pragma once

#include "profile/bits.h"
#include "profile/tables.h"

/* Some of a profile's stacks, and their callers. Zeroed, it has none. */
struct tk_chains {
	tk_bits stacks; /* but for 0 */
	/* Those that were added, those that call any other than the very next, and 0. */
	tk_bits ends;
	bool failed;
};

void tk_chains_add(struct tk_chains *chains, const struct tk_profile *profile, uint32_t stack);
void tk_chains_clear(struct tk_chains *chains);

/* Once all are added: a zeroed array with an item for each end, which the caller frees; or NULL if
 * memory has run out. */
void *tk_chains_new_array(struct tk_chains *chains, size_t item_size);

static inline bool tk_chains_end_at(const struct tk_chains *chains, size_t stack)
{
	return tk_bits_have(&chains->ends, stack);
}

/* An end's place in such an array. */
static inline uint32_t tk_chains_place(const struct tk_chains *chains, size_t end)
{
	return tk_bits_rank(&chains->ends, end);
}

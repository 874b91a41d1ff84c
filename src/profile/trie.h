/* Lists of 32-bit values that share their beginnings, such as stacks from their roots. An entry is
 * a value and the entry that it follows, its parent. Entry 0 is the empty list.
 *
 * A new list adds a *chain*: entries of which each is the parent of the next. Only the first of a
 * chain has its parent stored and a place in the index, so the others take 4 bytes each. One thread
 * at a time. */
#pragma once

#include "base/map.h"
#include "profile/bits.h"

/* Zeroed, it has no entry at all. */
struct tk_trie {
	TK_VEC(uint32_t) values;  /* by entry */
	tk_bits firsts;           /* of the chains. Its ranks are always valid. */
	TK_VEC(uint32_t) parents; /* of those, by rank */
	struct tk_map index;      /* of those, by parent and value */
};

/* Adds entry 0. False when memory runs out. */
bool tk_trie_begin(struct tk_trie *trie);
void tk_trie_clear(struct tk_trie *trie);

/* The entry with that parent and value, added if it is new. 0 when memory runs out. */
uint32_t tk_trie_child(struct tk_trie *trie, uint32_t parent, uint32_t value);

static inline uint32_t tk_trie_parent(const struct tk_trie *trie, uint32_t entry)
{
	return tk_bits_have(&trie->firsts, entry) ? trie->parents.at[tk_bits_rank(&trie->firsts, entry)]
	                                          : entry - 1;
}

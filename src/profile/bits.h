/* A set of numbers, at two bits for each number up to its largest. Once it has been counted it also
 * gives each member its place among the others, so that an array can have an item for the members
 * alone. Zeroed, it is empty. One thread at a time. */
#pragma once

#include "base/vec.h"

#define TK_WORD_BITS 64

struct tk_bit_word {
	uint64_t bits;
	uint32_t rank; /* the number of members in the words before it */
};

typedef TK_VEC(struct tk_bit_word) tk_bits;

static inline bool tk_bits_have(const tk_bits *set, size_t number)
{
	return number / TK_WORD_BITS < set->len &&
	       set->at[number / TK_WORD_BITS].bits >> number % TK_WORD_BITS & 1;
}

/* False when memory runs out. */
static inline bool tk_bits_add(tk_bits *set, size_t number)
{
	size_t word = number / TK_WORD_BITS;

	if (word >= set->len && !tk_vec_resize(set, word + 1))
		return false;
	set->at[word].bits |= UINT64_C(1) << number % TK_WORD_BITS;
	return true;
}

/* The number of members. It makes the ranks valid, until the next is added. */
static inline uint32_t tk_bits_count(tk_bits *set)
{
	uint32_t count = 0;

	for (size_t i = 0; i < set->len; i++) {
		set->at[i].rank = count;
		count += (uint32_t)__builtin_popcountll(set->at[i].bits);
	}
	return count;
}

/* The number of members below this number, which must not be above the largest. */
static inline uint32_t tk_bits_rank(const tk_bits *set, size_t number)
{
	const struct tk_bit_word *word = &set->at[number / TK_WORD_BITS];
	uint64_t below = (UINT64_C(1) << number % TK_WORD_BITS) - 1;

	return word->rank + (uint32_t)__builtin_popcountll(word->bits & below);
}

#include "profile/trie.h"

static bool begin_chain(struct tk_trie *trie, uint32_t first, uint32_t parent)
{
	bool is_in_new_word = first / TK_WORD_BITS >= trie->firsts.len;

	if (!tk_bits_add(&trie->firsts, first))
		return false;
	if (is_in_new_word)
		trie->firsts.at[first / TK_WORD_BITS].rank = (uint32_t)trie->parents.len;
	return tk_vec_push(&trie->parents, parent);
}

bool tk_trie_begin(struct tk_trie *trie)
{
	return begin_chain(trie, 0, 0) && tk_vec_push(&trie->values, 0);
}

void tk_trie_clear(struct tk_trie *trie)
{
	tk_vec_clear(&trie->values);
	tk_vec_clear(&trie->firsts);
	tk_vec_clear(&trie->parents);
	tk_map_clear(&trie->index);
}

uint32_t tk_trie_child(struct tk_trie *trie, uint32_t parent, uint32_t value)
{
	uint32_t entry = (uint32_t)trie->values.len;
	uint64_t key = tk_map_pair(parent, value);

	/* The last entry has no child yet. */
	if (parent + 1 == entry)
		return entry < INT32_MAX && tk_vec_push(&trie->values, value) ? entry : 0;
	if (trie->values.at[parent + 1] == value && !tk_bits_have(&trie->firsts, parent + 1))
		return parent + 1;
	uint32_t known = (uint32_t)tk_map_get(&trie->index, key);
	if (known)
		return known;
	return entry < INT32_MAX && tk_vec_reserve(&trie->values, entry + 1) &&
	               tk_vec_reserve(&trie->parents, trie->parents.len + 1) &&
	               begin_chain(trie, entry, parent) && tk_vec_push(&trie->values, value) &&
	               tk_map_put(&trie->index, key, entry)
	           ? entry
	           : 0;
}

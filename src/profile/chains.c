#include "profile/chains.h"

void tk_chains_add(struct tk_chains *chains, const struct tk_profile *profile, uint32_t stack)
{
	chains->failed |= !tk_bits_add(&chains->ends, stack);
	while (stack && !chains->failed && !tk_bits_have(&chains->stacks, stack)) {
		uint32_t caller = profile->stacks.at[stack].caller;

		chains->failed = !tk_bits_add(&chains->stacks, stack) ||
		                 (caller != stack - 1 && !tk_bits_add(&chains->ends, caller));
		stack = caller;
	}
}

void tk_chains_clear(struct tk_chains *chains)
{
	tk_vec_clear(&chains->stacks);
	tk_vec_clear(&chains->ends);
}

void *tk_chains_new_array(struct tk_chains *chains, size_t item_size)
{
	if (chains->failed || !tk_bits_add(&chains->ends, 0))
		return NULL;
	return calloc(tk_bits_count(&chains->ends) ?: 1, item_size);
}

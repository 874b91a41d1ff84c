#include "profile/chains.h"

uint32_t tk_profile_chain_ends(const struct tk_profile *profile, tk_bits *ends)
{
	bool ok = tk_bits_add(ends, 0);

	for (size_t id = 1; id < profile->stacks.len; id++) {
		if (profile->stacks.at[id].caller != id - 1)
			ok &= tk_bits_add(ends, profile->stacks.at[id].caller);
	}
	for (size_t id = 1; id < profile->samples.len; id++)
		ok &= tk_bits_add(ends, profile->samples.at[id].stack) &&
		      tk_bits_add(ends, profile->samples.at[id].waker);
	for (size_t id = 1; id < profile->markers.len; id++)
		ok &= tk_bits_add(ends, profile->markers.at[id].stack);
	for (size_t id = 1; id < profile->sleeps.len; id++)
		ok &= tk_bits_add(ends, profile->sleeps.at[id].stack);
	for (size_t id = 1; id < profile->blocks.len; id++)
		ok &= tk_bits_add(ends, profile->blocks.at[id].stack);
	return ok ? tk_bits_count(ends) : 0;
}

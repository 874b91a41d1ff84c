#include "profile/flat.h"

#include "profile/chains.h"

void tk_flat_clear(struct tk_flat *flat)
{
	tk_trie_clear(&flat->steps);
	tk_vec_clear(&flat->samples);
}

static uint32_t waker_of(const struct tk_flat *flat, size_t index)
{
	return flat->lens.view.by_waker ? flat->samples.at[index].sample->waker : 0;
}

/* Fills in the steps of the chains' ends. */
static bool place_stacks(struct tk_flat *flat, const struct tk_chains *chains, uint32_t *steps)
{
	const struct tk_profile *profile = flat->lens.profile;
	tk_auto_free uint32_t *location_frames = tk_profile_location_frames(profile);
	tk_auto(tk_vec_clear) tk_ids frames = { 0 };

	for (uint32_t id = 1, step = 0; location_frames && id < profile->stacks.len; id++) {
		const struct tk_stack *stack = &profile->stacks.at[id];

		if (!tk_bits_have(&chains->stacks, id))
			continue;
		if (!tk_lens_frames(&flat->lens, location_frames[stack->location], &frames))
			return false;
		if (stack->caller != id - 1)
			step = steps[tk_chains_place(chains, stack->caller)];
		while (frames.len) {
			uint32_t frame = frames.at[--frames.len];

			if (frame && !(step = tk_trie_child(&flat->steps, step, frame)))
				return false;
		}
		if (tk_chains_end_at(chains, id))
			steps[tk_chains_place(chains, id)] = step;
	}
	return location_frames;
}

static bool build(struct tk_flat *flat, const struct tk_profile *profile,
                  const struct tk_view *view, bool takes_all, struct tk_error *err)
{
	tk_auto(tk_chains_clear) struct tk_chains chains = { 0 };

	flat->lens = tk_lens_of(profile, view);
	if (!tk_trie_begin(&flat->steps) || !tk_vec_reserve(&flat->samples, profile->samples.len))
		return tk_fail_memory(err);
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		uint64_t value = takes_all ? sample->weight : tk_lens_value(&flat->lens, sample);

		if (value && tk_view_keeps(&flat->lens.view, sample->metric))
			flat->samples.at[flat->samples.len++] =
				(struct tk_flat_sample){ sample->time_ns, sample, value };
	}
	for (size_t i = 0; i < flat->samples.len; i++) {
		tk_chains_add(&chains, profile, flat->samples.at[i].sample->stack);
		tk_chains_add(&chains, profile, waker_of(flat, i));
	}
	tk_auto_free uint32_t *steps = tk_chains_new_array(&chains, sizeof(*steps));
	if (!steps || !place_stacks(flat, &chains, steps) || !tk_vec_sort_by_key(&flat->samples))
		return tk_fail_memory(err);
	for (size_t i = 0; i < flat->samples.len; i++) {
		flat->samples.at[i].key = flat->samples.at[i].sample->thread;
		flat->samples.at[i].step =
			steps[tk_chains_place(&chains, flat->samples.at[i].sample->stack)];
		flat->samples.at[i].waker_step = steps[tk_chains_place(&chains, waker_of(flat, i))];
	}
	return tk_vec_sort_by_key(&flat->samples) || tk_fail_memory(err);
}

bool tk_flat_build(struct tk_flat *flat, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err)
{
	return build(flat, profile, view, false, err);
}

bool tk_flat_build_all(struct tk_flat *flat, const struct tk_profile *profile,
                       const struct tk_view *view, struct tk_error *err)
{
	return build(flat, profile, view, true, err);
}

size_t tk_flat_thread_end(const struct tk_flat *flat, size_t first, uint32_t thread)
{
	while (first < flat->samples.len && flat->samples.at[first].key == thread)
		first++;
	return first;
}

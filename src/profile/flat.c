#include "profile/flat.h"

void tk_flat_clear(struct tk_flat *flat)
{
	tk_table_clear(&flat->steps);
	tk_vec_clear(&flat->samples);
}

static uint32_t waker_of(const struct tk_flat *flat, size_t index)
{
	return flat->lens.view.by_waker ? flat->samples.at[index].sample->waker : 0;
}

/* First marks the stacks that samples lead through, and then replaces each mark with a step. */
static bool place_stacks(struct tk_flat *flat, uint32_t *steps)
{
	const struct tk_profile *profile = flat->lens.profile;
	tk_auto_free uint32_t *location_frames = tk_profile_location_frames(profile);
	tk_auto(tk_vec_clear) tk_ids frames = { 0 };

	for (size_t i = 0; i < flat->samples.len; i++) {
		steps[flat->samples.at[i].sample->stack] = 1;
		steps[waker_of(flat, i)] = 1;
	}
	for (size_t id = profile->stacks.len; --id;)
		steps[profile->stacks.at[id].caller] |= steps[id];
	steps[0] = 0;
	for (size_t id = 1; location_frames && id < profile->stacks.len; id++) {
		const struct tk_stack *stack = &profile->stacks.at[id];

		if (!steps[id])
			continue;
		if (!tk_lens_frames(&flat->lens, location_frames[stack->location], &frames))
			return false;
		for (steps[id] = steps[stack->caller]; frames.len;) {
			struct tk_step step = { steps[id], frames.at[--frames.len] };

			if (step.frame && !(steps[id] = tk_table_intern(&flat->steps, &step)))
				return false;
		}
	}
	return location_frames;
}

static bool build(struct tk_flat *flat, const struct tk_profile *profile,
                  const struct tk_view *view, bool takes_all, struct tk_error *err)
{
	tk_auto_free uint32_t *steps = calloc(profile->stacks.len, sizeof(*steps));

	flat->lens = tk_lens_of(profile, view);
	if (!steps || !tk_vec_resize(&flat->steps, 1) ||
	    !tk_vec_reserve(&flat->samples, profile->samples.len))
		return tk_fail_memory(err);
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		uint64_t value = takes_all ? sample->weight : tk_lens_value(&flat->lens, sample);

		if (value && tk_view_keeps(&flat->lens.view, sample->metric))
			flat->samples.at[flat->samples.len++] =
				(struct tk_flat_sample){ sample->time_ns, sample, value };
	}
	if (!place_stacks(flat, steps) || !tk_vec_sort_by_key(&flat->samples))
		return tk_fail_memory(err);
	for (size_t i = 0; i < flat->samples.len; i++) {
		flat->samples.at[i].key = flat->samples.at[i].sample->thread;
		flat->samples.at[i].step = steps[flat->samples.at[i].sample->stack];
		flat->samples.at[i].waker_step = steps[waker_of(flat, i)];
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

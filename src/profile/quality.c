#include "profile/quality.h"

#include <math.h>

#include <string.h>

#include "base/map.h"
#include "profile/chains.h"
#include "profile/labels.h"

#define Z_95 1.96

static int most_first(const void *left, const void *right)
{
	const struct tk_tally *a = left;
	const struct tk_tally *b = right;

	return a->count != b->count ? TK_COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

static bool list_tallies(tk_tallies *tallies, const struct tk_map *counts,
                         const struct tk_profile *profile)
{
	for (size_t i = 0; i < counts->cap; i++) {
		const struct tk_map_slot *slot = &counts->slots[i];
		struct tk_tally tally = { tk_profile_text(profile, (uint32_t)slot->key), slot->value };

		if (tally.count && !tk_vec_push(tallies, tally))
			return false;
	}
	tk_vec_sort(tallies, most_first);
	return true;
}

static bool list_containers(tk_tallies *tallies, const struct tk_map *by_labels,
                            const struct tk_profile *profile)
{
	tk_auto(tk_map_clear) struct tk_map by_name = { 0 };

	for (size_t i = 0; i < by_labels->cap; i++) {
		const struct tk_map_slot *slot = &by_labels->slots[i];
		uint32_t label =
			slot->value ? tk_profile_find_label(profile, (uint32_t)slot->key, TK_LABEL_CONTAINER)
						: 0;

		if (slot->value && !tk_map_add(&by_name, label, slot->value))
			return false;
	}
	return list_tallies(tallies, &by_name, profile);
}

/* The ticks of the stacks that end chains. */
struct stack_ticks {
	struct tk_chains chains;
	uint64_t *of_ends;
};

static void stack_ticks_clear(struct stack_ticks *ticks)
{
	tk_chains_clear(&ticks->chains);
	free(ticks->of_ends);
}

static uint64_t *ticks_of(const struct stack_ticks *ticks, size_t stack)
{
	return &ticks->of_ends[tk_chains_place(&ticks->chains, stack)];
}

/* Leaves each stack's own ticks in `through`. */
static bool count_samples(struct tk_quality *quality, const struct tk_profile *profile,
                          uint32_t metric, struct stack_ticks *through)
{
	tk_auto(tk_map_clear) struct tk_map tids = { 0 };
	tk_auto(tk_map_clear) struct tk_map pids = { 0 };
	tk_auto(tk_map_clear) struct tk_map by_labels = { 0 };

	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		const struct tk_thread *thread = &profile->threads.at[sample->thread];

		if (sample->metric != metric)
			continue;
		quality->samples += sample->ticks;
		quality->weight += sample->weight;
		quality->state_weights[TK_MIN(sample->state, TK_STATE_BLOCKED)] += sample->weight;
		*ticks_of(through, sample->stack) += sample->ticks;
		if ((sample->ticks && !tk_map_add(&by_labels, profile->programs.at[thread->program].labels,
		                                  sample->ticks)) ||
		    !tk_map_put(&tids, thread->tid, 1) ||
		    !tk_map_put(&pids, profile->programs.at[thread->program].pid, 1))
			return false;
	}
	quality->threads = tids.len;
	quality->processes = pids.len;
	return list_containers(&quality->containers, &by_labels, profile);
}

static bool count_frames(struct tk_quality *quality, const struct tk_profile *profile,
                         struct stack_ticks *through)
{
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);
	tk_auto(tk_map_clear) struct tk_map cuts = { 0 };
	tk_auto(tk_map_clear) struct tk_map unnamed = { 0 };
	bool hides_plumbing = tk_profile_has_managed_frames(profile);
	uint64_t passed_on = 0; /* to the stack just before */
	bool ok = frames;

	/* Callers come before their callees, so going backwards passes each count down to the root. */
	for (size_t id = profile->stacks.len - 1; ok && id; id--) {
		const struct tk_stack *stack = &profile->stacks.at[id];
		const struct tk_frame *frame = &profile->frames.at[frames[stack->location]];
		const struct tk_function *function = &profile->functions.at[frame->function];
		uint32_t path = profile->binaries.at[function->binary].path;
		uint64_t ticks =
			passed_on + (tk_chains_end_at(&through->chains, id) ? *ticks_of(through, id) : 0);

		passed_on = 0;
		if (!ticks)
			continue;
		*(stack->caller == id - 1 ? &passed_on : ticks_of(through, stack->caller)) += ticks;
		if (function->kind == TK_KIND_INCOMPLETE) {
			quality->incomplete += ticks;
			ok = tk_map_add(&cuts, function->name, ticks);
		} else if (function->kind == TK_KIND_NO_USER_STACK) {
			quality->no_user_stack += ticks;
		} else if (hides_plumbing && tk_profile_is_plumbing(profile, frame->function)) {
			continue;
		} else if (function->flags & TK_FUNCTION_UNNAMED) {
			quality->frames += ticks;
			ok = tk_map_add(&unnamed, path ? path : function->name, ticks);
		} else {
			quality->frames += ticks;
			quality->named_frames += ticks;
		}
	}
	return ok && list_tallies(&quality->cuts, &cuts, profile) &&
	       list_tallies(&quality->unnamed, &unnamed, profile);
}

bool tk_quality_measure(struct tk_quality *quality, const struct tk_profile *profile,
                        uint32_t metric, struct tk_error *err)
{
	tk_auto(stack_ticks_clear) struct stack_ticks through = { 0 };

	for (size_t i = 1; i < profile->samples.len; i++) {
		if (profile->samples.at[i].metric == metric)
			tk_chains_add(&through.chains, profile, profile->samples.at[i].stack);
	}
	if (!(through.of_ends = tk_chains_new_array(&through.chains, sizeof(*through.of_ends))) ||
	    !count_samples(quality, profile, metric, &through) ||
	    !count_frames(quality, profile, &through))
		return tk_fail_memory(err);
	uint64_t others = quality->incomplete + quality->no_user_stack;
	quality->complete = quality->samples - TK_MIN(others, quality->samples);
	return true;
}

void tk_quality_clear(struct tk_quality *quality)
{
	tk_vec_clear(&quality->containers);
	tk_vec_clear(&quality->cuts);
	tk_vec_clear(&quality->unnamed);
	*quality = (struct tk_quality){ 0 };
}

double tk_margin_of_error(uint64_t part, uint64_t whole, uint64_t samples)
{
	double share = tk_percent(part, whole) / 100;
	double n = (double)samples;

	return samples
	           ? 100 * Z_95 * sqrt(n * share * (1 - share) + Z_95 * Z_95 / 4) / (n + Z_95 * Z_95)
	           : 0;
}

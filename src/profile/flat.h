/* A profile's stacks as lists of frames, with inlined ones spelt out and hidden ones gone, and its
 * samples by thread and time: what other tools' formats want. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/numbering.h"
#include "profile/trie.h"
#include "profile/view.h"

struct tk_flat_sample {
	uint64_t key; /* for sorting */
	const struct tk_sample *sample;
	uint64_t value; /* never 0 */
	uint32_t step;
	uint32_t waker_step; /* 0 unless the view is by waker */
};

/* Zeroed, it is empty. It is valid until its profile changes. */
struct tk_flat {
	struct tk_lens lens;
	/* A step is a frame of the profile's, and the step that called it. 0 is the empty stack. */
	struct tk_trie steps;
	TK_VEC(struct tk_flat_sample) samples;
};

bool tk_flat_build(struct tk_flat *flat, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err);
/* The same with the samples of every metric that the view keeps. Their values are their weights. */
bool tk_flat_build_all(struct tk_flat *flat, const struct tk_profile *profile,
                       const struct tk_view *view, struct tk_error *err);
void tk_flat_clear(struct tk_flat *flat);

/* The index after the samples of this thread, which start at `first` if it has any. */
size_t tk_flat_thread_end(const struct tk_flat *flat, size_t first, uint32_t thread);

static inline size_t tk_flat_step_count(const struct tk_flat *flat)
{
	return flat->steps.values.len;
}

static inline uint32_t tk_flat_caller(const struct tk_flat *flat, uint32_t step)
{
	return tk_trie_parent(&flat->steps, step);
}

static inline uint32_t tk_flat_frame_id(const struct tk_flat *flat, uint32_t step)
{
	return flat->steps.values.at[step];
}

static inline const struct tk_frame *tk_flat_frame(const struct tk_flat *flat, uint32_t step)
{
	return &flat->lens.profile->frames.at[tk_flat_frame_id(flat, step)];
}

/* Functions with one name in one binary are one, as in a ranking. */
static inline uint32_t tk_number_function(struct tk_numbering *numbering,
                                          const struct tk_profile *profile, uint32_t function)
{
	const struct tk_function *row = &profile->functions.at[function];

	return tk_number_by(numbering, tk_map_pair(row->name, profile->binaries.at[row->binary].path),
	                    function);
}

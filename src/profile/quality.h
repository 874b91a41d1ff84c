/* How far a profile can be trusted: its whole stacks and its named frames, counted from the
 * samples themselves. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* A name from the profile, valid as long as it is, and a count. */
struct tk_tally {
	const char *name;
	uint64_t count;
};

typedef TK_VEC(struct tk_tally) tk_tallies;

/* Counts are in ticks. The three kinds of stack add up to `samples`. */
struct tk_quality {
	uint64_t samples;
	uint64_t weight;
	uint64_t state_weights[TK_STATE_COUNT];
	uint64_t complete;
	uint64_t incomplete;
	uint64_t no_user_stack;
	uint64_t frames; /* physical ones, in all samples */
	uint64_t named_frames;
	size_t threads; /* with samples */
	size_t processes;
	tk_tallies containers; /* samples by container, most first; "" is the host */
	tk_tallies cuts;       /* samples by "[incomplete: reason]", most first */
	tk_tallies unnamed;    /* frames without a name by binary, most first */
};

/* Fills a zeroed struct, from the samples of one metric. */
bool tk_quality_measure(struct tk_quality *quality, const struct tk_profile *profile,
                        uint32_t metric, struct tk_error *err);
void tk_quality_clear(struct tk_quality *quality);

/* Half of the 95% Wilson interval, in points, of a share of this many samples. */
double tk_margin_of_error(uint64_t part, uint64_t whole, uint64_t samples);

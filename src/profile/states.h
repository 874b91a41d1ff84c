/* Running, runnable and blocked: what a recording holds of each. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/metrics.h"

/* By their numbers, up to a NULL. */
extern const char *const tk_state_names[];
extern const char *const tk_mode_names[];

/* Any other name is taken for running. */
enum tk_state tk_state_named(const char *name);

static inline bool tk_mode_has(enum tk_mode mode, uint32_t state)
{
	return mode == TK_MODE_WALL || (mode == TK_MODE_CPU) == (state == TK_STATE_RUNNING);
}

/* Drops the samples that the mode does not have, so that wall time becomes that mode's kind of
 * time. It fails if no metric has all that the mode does. */
bool tk_profile_narrow(struct tk_profile *profile, enum tk_mode mode, struct tk_error *err);

/* For a recording that was cut short: lets each sleep that had not ended last until the cut. */
void tk_profile_end_sleeps(struct tk_profile *profile);

/* Running, runnable and blocked: what a recording holds of each. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* By their numbers, up to a NULL. */
extern const char *const tk_state_names[];
extern const char *const tk_mode_names[];

/* Any other name is taken for running. */
enum tk_state tk_state_named(const char *name);

/* A mode from a later release reads as wall. */
enum tk_mode tk_profile_mode(const struct tk_profile *profile);

static inline bool tk_mode_has(enum tk_mode mode, uint32_t state)
{
	return mode == TK_MODE_WALL || (mode == TK_MODE_CPU) == (state == TK_STATE_RUNNING);
}

/* Drops the samples that the mode does not have. It fails if the profile lacks some that it does.
 */
bool tk_profile_narrow(struct tk_profile *profile, enum tk_mode mode, struct tk_error *err);

/* For a recording that was cut short: lets each sleep that had not ended last until the cut. */
void tk_profile_end_sleeps(struct tk_profile *profile);

/* What was sampled, in a few words: "wall time", or the event's name. */
const char *tk_profile_what(const struct tk_profile *profile);

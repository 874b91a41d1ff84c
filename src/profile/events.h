/* For profiles that other tools made, which have their own clock and can count several events. One
 * thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Makes times count from the earliest sample, and sets the facts of start and duration. */
void tk_profile_count_from_first_sample(struct tk_profile *profile);

/* False if one metric's weights, or its ticks, add up to 2^63 or more. Below that, the sums of two
 * profiles that are compared still fit in 64 bits. */
bool tk_profile_check_totals(const struct tk_profile *profile, struct tk_error *err);

/* Leaves it only what folded stacks of this metric have: plain counts, and functions without their
 * binaries. */
void tk_profile_reduce_to_counts(struct tk_profile *profile, uint32_t metric);

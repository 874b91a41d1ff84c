/* Comparing profiles that have been merged into one, and telling change from chance.
 *
 * With one run of each side, each share gets a likelihood-ratio test. The threshold grows with the
 * number of functions (Bonferroni), so that two profiles of the same work show any change at all
 * once in a hundred times. It goes by tk_lens_independent_samples(). Where every event was counted,
 * any difference is real. Bytes held are an amount at an instant, whatever work was done before, so
 * they are always compared as amounts: a leak can be nearly the whole on both sides.
 *
 * With more runs, amounts are compared, and runs.h tests them. One thread at a time. */
#pragma once

#include "profile/changes.h"

/* Merges a run into the profile, which may be empty. Those from before must come first. */
bool tk_diff_add_run(struct tk_diff *diff, struct tk_profile *both, const struct tk_profile *run,
                     bool is_after, struct tk_error *err);

/* Makes the view one of both sides. */
bool tk_diff_build(struct tk_diff *diff, const struct tk_profile *both, struct tk_view *view,
                   struct tk_error *err);
void tk_diff_sort_by_total(struct tk_diff *diff);
/* Keeps what was asked for. */
void tk_diff_clear(struct tk_diff *diff);

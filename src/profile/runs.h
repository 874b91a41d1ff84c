/* The part of a comparison that tests several runs of each side against their spread. Each test
 * gets a part of the chance of a false alarm, in proportion to its amount, so that many small
 * functions do not hide a change in a large one. One thread at a time. */
#pragma once

#include "profile/changes.h"

/* For a diff whose changes are filled, and that has more than two runs: decides afresh which are
 * noise, and tests the whole. */
bool tk_test_runs(struct tk_diff *diff, const struct tk_view *view, struct tk_error *err);

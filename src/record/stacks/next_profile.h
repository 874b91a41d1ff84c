/* Takes the second stage from one ledger to the next. For that stage's thread. */
#pragma once

#include "record/stacks/stacker.h"

/* Its ledger must have a next one, and neither may be locked. Threads keep their labels. */
void tk_stacker_turn(struct tk_stacker *stacker);

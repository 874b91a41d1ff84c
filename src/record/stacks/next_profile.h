/* Takes the second stage from one live profile to the next. For that stage's thread. */
#pragma once

#include "record/stacks/stacker.h"

/* Its live profile must have a next one, and neither may be locked. Threads keep their labels. */
void tk_stacker_next_profile(struct tk_stacker *stacker);

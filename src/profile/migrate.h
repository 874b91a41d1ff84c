/* Bringing a recording of release 0.1 up to today's tables. One thread at a time. */
#pragma once

#include "profile/profile.h"

/* Release 0.1 stored no kind with a metric. It kept the mode, the rate and the exactness of the
 * first one as facts, and a waiting sample's weight was also its duration. This fills the columns
 * that say so now. It leaves alone a profile whose first metric has a kind. */
void tk_profile_migrate(struct tk_profile *profile);

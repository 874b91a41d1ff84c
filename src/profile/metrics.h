/* The metrics of a profile, which users call its events. One thread at a time. */
#pragma once

#include "profile/profile.h"

/* The one that is shown unless another is chosen: the first that has samples, or else the first.
 * It is 0 only in a profile without metrics. */
uint32_t tk_profile_default_metric(const struct tk_profile *profile);

bool tk_metric_is_time(const struct tk_profile *profile, const struct tk_metric *metric);

/* What it measures, in a few words: "wall time", or the event's name. */
const char *tk_metric_what(const struct tk_profile *profile, const struct tk_metric *metric);

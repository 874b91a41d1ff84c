/* Joining profiles. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Adds all of `from`, whose threads stay threads of their own. If the two were recorded at about
 * the same time, their samples keep their places in it; otherwise those of `from` follow the
 * others. A metric joins its like (see tk_profile_like_metric()), or else becomes a further one. It
 * fails if two unlike metrics have one name. */
bool tk_profile_merge(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err);
/* The same for the recordings of a rolling folder: samples keep their times of day whatever lies
 * between them, and a thread that is in both stays one. */
bool tk_profile_join(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err);

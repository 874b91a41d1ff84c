/* Joining profiles. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Adds all of `from`, whose threads stay threads of their own. If the two were recorded at about
 * the same time, their samples keep their places in it; otherwise those of `from` follow the
 * others. It fails unless both measure the same thing. */
bool tk_profile_merge(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err);

/* The labels that tell recordings from many machines and programs apart. */
#define TK_LABEL_HOST "host"
#define TK_LABEL_SERVICE "service"

/* The same set of labels in another profile. */
uint32_t tk_profile_copy_labels(struct tk_profile *into, const struct tk_profile *from,
                                uint32_t labels);

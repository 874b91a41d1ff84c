/* Joining profiles. One thread at a time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Adds all of `from`, whose threads stay threads of their own. If the two were recorded at about
 * the same time, their samples keep their places in it; otherwise those of `from` follow the
 * others. It fails unless both measure the same thing. */
bool tk_profile_merge(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err);
/* The same for the recordings of a rolling folder: samples keep their times of day whatever lies
 * between them, and a thread that is in both stays one. */
bool tk_profile_join(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err);

/* The labels that tell recordings from many machines and programs apart. */
#define TK_LABEL_HOST "host"
#define TK_LABEL_SERVICE "service"

/* Adds each "KEY=VALUE", up to a NULL, to the set. An empty value takes a label out. The list may
 * be NULL. */
bool tk_profile_add_labels(struct tk_profile *profile, uint32_t *labels, const char *const *texts,
                           struct tk_error *err);

/* The same set of labels in another profile. */
uint32_t tk_profile_copy_labels(struct tk_profile *into, const struct tk_profile *from,
                                uint32_t labels);

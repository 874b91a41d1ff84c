/* Sets of labels, which samples, markers and programs carry. One thread per profile. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The labels that tell recordings from many machines and programs apart. */
#define TK_LABEL_HOST "host"
#define TK_LABEL_SERVICE "service"
#define TK_LABEL_NAMESPACE "namespace"
#define TK_LABEL_POD "pod"

/* Adds each "KEY=VALUE", up to a NULL, to the set. An empty value takes a label out. The list may
 * be NULL. */
bool tk_profile_add_labels(struct tk_profile *profile, uint32_t *labels, const char *const *texts,
                           struct tk_error *err);

/* The same set of labels in another profile. */
uint32_t tk_profile_copy_labels(struct tk_profile *into, const struct tk_profile *from,
                                uint32_t labels);

/* The value of a label in the set, as a string's id, or 0. */
uint32_t tk_profile_find_label(const struct tk_profile *profile, uint32_t labels, const char *key);

/* The set with that key's label replaced, or with a value of 0, taken out. */
uint32_t tk_profile_relabel(struct tk_profile *profile, uint32_t labels, uint32_t key,
                            uint32_t value);

/* Gives it that name and, unless the detail is empty, a label with that. */
void tk_profile_add_marker(struct tk_profile *profile, struct tk_marker marker, const char *name,
                           const char *detail);

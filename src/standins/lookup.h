/* Text by name, as in a file of colours or of attributes. One thread at a time. */
#pragma once

#include "base/blobs.h"
#include "base/slice.h"

/* A zeroed one is empty. */
struct tk_lookup {
	struct tk_blobs names; /* a name's link is its text's id */
	struct tk_blobs texts;
	bool failed;
};

void tk_lookup_clear(struct tk_lookup *lookup);
void tk_lookup_set(struct tk_lookup *lookup, struct tk_slice name, struct tk_slice text);
/* NULL if there is none. Valid until the next is set. */
const char *tk_lookup_get(const struct tk_lookup *lookup, const char *name);

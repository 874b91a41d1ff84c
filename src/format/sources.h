/* The source files that a profile names. The profile is untrusted, so only what looks like source
 * is ever read. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct tk_source_finder {
	/* A descriptor for reading a regular file, or -1. NULL finds nothing. */
	int (*open)(const void *context, const struct tk_profile *profile, const char *path);
	const void *context;
};

/* Zeroed, it is empty. */
struct tk_source {
	struct tk_buffer text;
	TK_VEC(const char *) lines; /* filled by tk_source_split() */
	bool has_changed;           /* since the recording */
};

/* For a path that the profile names. */
bool tk_source_read(struct tk_source *source, const struct tk_source_finder *finder,
                    const struct tk_profile *profile, const char *path);
/* Cuts the text into lines, with spaces for tabs. */
bool tk_source_split(struct tk_source *source);
void tk_source_clear(struct tk_source *source);

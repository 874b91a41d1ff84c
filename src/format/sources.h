/* The source files that a profile names. The profile is untrusted, so only what looks like source
 * is ever read. A stranger's profile can name any file of ours, so one is passed on, in a page or
 * by a server, only if the user vouches for it or the recorder saw the same content. One thread at
 * a time. */
#pragma once

#include "base/buffer.h"
#include "base/readers.h"
#include "profile/profile.h"

struct tk_source_finder {
	/* A descriptor for reading a regular file, or -1. It sets *is_vouched_for if that lies in a
	 * folder that the user has named. NULL finds nothing. */
	int (*open)(const void *context, const struct tk_profile *profile, const char *path,
	            bool *is_vouched_for);
	const void *context;
};

/* Zeroed, it is empty. */
struct tk_source_text {
	struct tk_buffer text;
	TK_VEC(const char *) lines; /* filled by tk_source_split() */
	bool has_changed;           /* since the recording */
	bool may_be_shared;         /* it is vouched for, or has a digest that was recorded */
	struct tk_readers readers;
};

/* What a page took in. Zeroed, it is nothing. */
struct tk_embedded {
	size_t files;
	size_t withheld_files;     /* that were found, but may not be shared */
	struct tk_readers readers; /* of all that are embedded */
};

/* The first 128 bits of the content's SHA-256. */
struct tk_source_digest {
	char hex[33];
};

/* Whether an open file is named as source is, or is a script, and is not too large. */
bool tk_is_source_file(int fd);
struct tk_source_digest tk_source_digest(const struct tk_buffer *content);

/* For a path that the profile names. */
bool tk_source_read(struct tk_source_text *source, const struct tk_source_finder *finder,
                    const struct tk_profile *profile, const char *path);
/* Cuts the text into lines, with spaces for tabs. */
bool tk_source_split(struct tk_source_text *source);
void tk_source_clear(struct tk_source_text *source);

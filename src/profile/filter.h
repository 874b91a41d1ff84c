/* Dropping the samples that the user does not ask about. One thread at a time. */
#pragma once

#include "base/pattern.h"
#include "profile/profile.h"

#define TK_MOST_LABEL_PATTERNS 8

/* Zeroed, it keeps everything. */
struct tk_filter {
	uint64_t from_ns;
	uint64_t to_ns;            /* 0 for the end */
	struct tk_pattern thread;  /* of names; a number is a tid */
	struct tk_pattern process; /* likewise */
	/* Of "key=value". Each must match one of a sample's or a marker's labels, or of its program's.
	 */
	struct tk_pattern labels[TK_MOST_LABEL_PATTERNS];
	struct tk_pattern focus;  /* of functions, one of which the stack must have */
	struct tk_pattern ignore; /* and none of which it may have */
	bool keeps_held;          /* memory that was allocated before from_ns, and not freed by then */
	bool spares_holders; /* of locks from all but the times, since the filter is about their waiters
	                      */
};

void tk_filter_clear(struct tk_filter *filter);

/* The text is borrowed. A plain KEY=VALUE matches only itself, so that service=web does not take in
 * service=webhooks. */
bool tk_filter_add_label(struct tk_filter *filter, const char *text, struct tk_error *err);
bool tk_filter_add_exact_label(struct tk_filter *filter, const char *text, struct tk_error *err);

/* For each set of labels, a bit for each pattern that it satisfies or that is not set: UINT8_MAX if
 * it is enough alone. The caller frees it. NULL when memory runs out. */
uint8_t *tk_filter_mark_labels(const struct tk_filter *filter, const struct tk_profile *profile);

/* A sample that lasts is cut to its part within the times, and keeps that part of its weight. Times
 * then count from from_ns. Memory counts as live if it was still held at to_ns. */
bool tk_profile_filter(struct tk_profile *profile, const struct tk_filter *filter,
                       struct tk_error *err);

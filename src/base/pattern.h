/* Matching names: against what a user typed, and against our own tables. One thread at a time. */
#pragma once

#include <regex.h>

#include "base/error.h"

/* Zeroed, it has not been set. A name matches if it is the text itself, or if that is found in it
 * as an extended regular expression. */
struct tk_pattern {
	const char *text; /* borrowed */
	regex_t regex;
	bool is_exact; /* so it has no regular expression */
};

bool tk_pattern_set(struct tk_pattern *pattern, const char *text, struct tk_error *err);
bool tk_pattern_matches(const struct tk_pattern *pattern, const char *name);
void tk_pattern_clear(struct tk_pattern *pattern);

/* The patterns are as for fnmatch(), up to a NULL. Any thread. */
bool tk_matches_any(const char *text, const char *const *patterns);

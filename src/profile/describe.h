/* What people are told about a function: a name that tells it from the others, and whose code it
 * is. Both depend on the whole profile, so they are worked out once that has been read. A function
 * that has no description keeps its stored name and origin. One thread per profile. */
#pragma once

#include "base/buffer.h"
#include "base/pattern.h"
#include "profile/profile.h"

/* Describes every function afresh. If `mine` is neither NULL nor unset, the app is the functions
 * whose name, source file, package or binary it matches. */
void tk_profile_describe(struct tk_profile *profile, const struct tk_pattern *mine);

/* With its parameters, if it has an overload in the profile. */
const char *tk_function_full_name(const struct tk_profile *profile, uint32_t function);
/* The same, as short_names.h folds it. */
const char *tk_function_short_name(const struct tk_profile *profile, uint32_t function);
/* Its source file, or "". */
const char *tk_function_file(const struct tk_profile *profile, uint32_t function);

/* One id for all the rows that are the same function. */
static inline uint32_t tk_same_function(const struct tk_profile *profile, uint32_t function)
{
	return function < profile->descriptions.len ? profile->descriptions.at[function].same
	                                            : function;
}

/* Adds the short name of a frame's function, and then "(FILE:LINE)" if asked, or "(FILE)" if only
 * that tells it from another. */
void tk_add_frame_name(struct tk_buffer *text, const struct tk_profile *profile, uint32_t frame,
                       bool with_line);

/* Whether the text is one of its names, whole. */
bool tk_function_is_called(const struct tk_profile *profile, uint32_t function, const char *text);
/* The same, or the pattern is found in its stored name. */
bool tk_function_matches(const struct tk_profile *profile, uint32_t function,
                         const struct tk_pattern *pattern);

/* The readers of the text formats, for the table. One thread per profile. */
#pragma once

#include "format/format.h"
#include "format/lines.h"

bool tk_folded_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err);
bool tk_script_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err);

static inline uint32_t tk_profile_slice(struct tk_profile *profile, struct tk_slice text)
{
	return text.len ? tk_profile_checked(profile,
	                                     tk_strings_intern(&profile->strings, text.at, text.len))
	                : 0;
}

/* The kind of one of takibi's own labels, such as "[no user stack]"; or else the usual one. */
static inline enum tk_kind tk_kind_of_label(struct tk_slice name, enum tk_kind usual)
{
	if (tk_slice_starts(name, "[incomplete: "))
		return TK_KIND_INCOMPLETE;
	return tk_slice_is(name, "[no user stack]") ? TK_KIND_NO_USER_STACK : usual;
}

/* The stack with one more frame. An inlined one joins the location that the stack ends in. */
static inline uint32_t tk_stack_with(struct tk_profile *profile, uint32_t stack,
                                     struct tk_frame frame, bool is_inlined)
{
	if (is_inlined && stack) {
		frame.inlined_into = profile->locations.at[profile->stacks.at[stack].location].frame;
		stack = profile->stacks.at[stack].caller;
	}
	uint32_t id = tk_profile_checked(profile, tk_table_intern(&profile->frames, &frame));
	uint32_t location = tk_profile_intern(profile, locations, .frame = id);
	return tk_profile_intern(profile, stacks, stack, location);
}

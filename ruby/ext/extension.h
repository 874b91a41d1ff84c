/* What the files of the Ruby extension share. Each defines one class or module under Takibi. Ruby
 * raises by longjmp(), so arguments are converted first, and errors are raised last. */
#pragma once

#include <ruby.h>

#include "base/buffer.h"
#include "library/session.h"

void tk_rb_define_sampler(VALUE takibi);
void tk_rb_define_recording(VALUE takibi);

/* Raises it as a Takibi::Error. */
_Noreturn void tk_rb_raise(const struct tk_error *err);

/* The value for a symbol in a hash, or nil. */
VALUE tk_rb_option(VALUE options, const char *key);

/* Takes the profile, and gives its recording as a string. */
VALUE tk_rb_recording_of(struct tk_profile *profile);

/* The address that samples know a Thread by. It needs no GVL. */
static inline uint64_t tk_rb_owner(VALUE thread)
{
	return (uintptr_t)RTYPEDDATA(thread)->data;
}

/* From now on, new threads tell the sampler of themselves. */
void tk_rb_watch_threads(void);

/* Turn the markers for the collector and for the GVL on and off. */
void tk_rb_watch_gc(bool watches);
void tk_rb_watch_gvl(bool watches);

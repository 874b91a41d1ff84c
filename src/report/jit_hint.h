/* What would name the generated code in a profile that has no names. One thread per profile. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Adds whose code it is and, on a second line, the cure. */
void tk_add_jit_hint(struct tk_buffer *out, const struct tk_profile *profile);

/* The `signal` sampler, with which a process samples itself. Each thread has a timer on its own CPU
 * time, so no signal ever comes to one that is waiting. There is one such sampler at a time, and
 * own_memory.h must be open meanwhile. */
#pragma once

#include "sampler/sampler.h"

extern const struct tk_sampler_ops tk_sampler_signal;

/* Adds a LABEL or a MARK event for the calling thread, if there is a sampler. Any thread. */
void tk_self_note(enum tk_event_type type, const struct tk_note *note);

/* For a forked child: forgets the parent's sampler. */
void tk_self_after_fork(void);

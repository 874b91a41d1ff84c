/* The `signal` sampler, with which a process samples itself. timers.h says when, and slots.h how.
 * There is one such sampler at a time, and own_memory.h must be open meanwhile. */
#pragma once

#include "source/sampler.h"

extern const struct tk_sampler tk_sampler_signal;

/* Promises that each later sampler is closed before the process's runtime shuts down. Its handler
 * can then read more of that runtime directly. */
void tk_self_promise_runtime(void);

/* Whether there is such a sampler. Any thread. */
bool tk_self_is_open(void);

/* For a new thread to call: it is then sampled at once, even if it inherited a mask that blocks the
 * signal. Others are found by polling, which misses short ones. Calling it again is cheap. */
void tk_self_add_thread(void);

/* For a forked child: forgets the parent's sampler. */
void tk_self_after_fork(void);

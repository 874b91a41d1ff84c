/* Samples of memory, by bytes. All but the last need the GVL. */
#pragma once

#include "source/alloc/options.h"

/* The options for the session, or NULL. */
const struct tk_alloc_options *tk_rb_memory_prepare(uint64_t interval, struct tk_error *err);
/* Once that has started. */
bool tk_rb_memory_start(struct tk_error *err);
/* Before it stops. It collects garbage first, if asked to, and does nothing unless it has started.
 */
void tk_rb_memory_stop(bool collects);
void tk_rb_memory_after_fork(void);

/* Has a running JVM load takibi's agent, through HotSpot's attach mechanism. That can take seconds,
 * and is done as the JVM's user, so each has a thread of its own. One thread at a time. */
#pragma once

#include "source/alloc/options.h"

struct tk_jvm_attach;

/* `hooks_malloc` is for a process that has nothing preloaded. */
struct tk_jvm_attach *tk_jvm_attach_start(pid_t pid, const struct tk_alloc_options *options,
                                          bool hooks_malloc, struct tk_error *err);
/* Gives up, if it is not done. */
void tk_jvm_attach_free(struct tk_jvm_attach *attach);

bool tk_jvm_attach_is_done(const struct tk_jvm_attach *attach);
/* For one that is done: the agent's ring, for the caller to release; or NULL. */
struct tk_alloc_ring *tk_jvm_attach_take(struct tk_jvm_attach *attach, struct tk_error *err);

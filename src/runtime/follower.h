/* Follows capture recipes from user space, as the BPF program does in the kernel. The thread should
 * be stopped or asleep. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "process/remote.h"
#include "runtime/recipe.h"

/* Zeroed, it is ready. */
struct tk_follower {
	struct tk_recipe_walk *walk;
	struct tk_buffer copy; /* a tk_vm_thread and its frames */
};

void tk_follower_clear(struct tk_follower *follower);

/* The execution context of a thread, by its table of TLS blocks, or 0. */
uint64_t tk_follower_context(const struct tk_remote *remote, const struct tk_recipe *recipe,
                             uint64_t dtv_mem_addr);

/* Replaces the copy, and returns its start. The context may be 0. NULL when memory runs out. */
struct tk_vm_thread *tk_follower_copy(struct tk_follower *follower, const struct tk_remote *remote,
                                      const struct tk_recipe *recipe, uint64_t context_mem_addr);

/* Follows capture recipes from user space, as the BPF program does in the kernel. The thread should
 * be stopped, asleep, or in a signal handler, which may call these. One thread for each follower.
 */
#pragma once

#include "process/remote.h"
#include "runtime/ruby/recipe.h"
#include "unwind/snapshot.h"

/* That many zeroed bytes are one that is ready. Only deep stacks touch most of them. */
struct tk_follower;
extern const size_t tk_follower_size;

/* The execution context of a thread, by its table of TLS blocks, or 0. */
uint64_t tk_follower_context(const struct tk_remote *remote, const struct tk_recipe *recipe,
                             uint64_t dtv_mem_addr);

/* A thread and its frames, valid until the next copy. The context may be 0. own_sp is that of
 * the calling thread, if it is copying itself, and otherwise 0. */
struct tk_vm_thread *tk_follower_copy(struct tk_follower *follower, const struct tk_remote *remote,
                                      const struct tk_recipe *recipe, uint64_t context_mem_addr,
                                      uint64_t own_sp);

/* All the bytes of such a copy. It is empty for NULL. */
static inline struct tk_span tk_follower_span(const struct tk_vm_thread *thread)
{
	size_t len = thread ? sizeof(*thread) + thread->frame_count * sizeof(struct tk_vm_frame) : 0;

	return (struct tk_span){ .bytes = (const uint8_t *)thread, .len = len };
}

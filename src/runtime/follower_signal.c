#include "runtime/follower.h"

#include "base/util.h"
#include "runtime/recipe_walk.h"

TK_WALK_INLINE bool tk_walk_fetch(const struct tk_recipe_walk *walk, void *bytes, __u32 len,
                                  __u64 mem_addr)
{
	return tk_remote_read(walk->source, mem_addr, bytes, len);
}

struct tk_follower {
	struct tk_recipe_walk walk;
	struct tk_vm_thread thread;
	struct tk_vm_frame frames[TK_MAX_CHUNKS * TK_CHUNK_FRAMES];
};

const size_t tk_follower_size = sizeof(struct tk_follower);

uint64_t tk_follower_context(const struct tk_remote *remote, const struct tk_recipe *recipe,
                             uint64_t dtv_mem_addr)
{
	uint64_t block_mem_addr = tk_remote_word(remote, dtv_mem_addr + recipe->dtv_offset);

	return tk_remote_word(remote, block_mem_addr + recipe->tls_offset);
}

struct tk_vm_thread *tk_follower_copy(struct tk_follower *follower, const struct tk_remote *remote,
                                      const struct tk_recipe *recipe, uint64_t context_mem_addr)
{
	struct tk_recipe_walk *walk = &follower->walk;
	struct tk_vm_thread *thread = &follower->thread;

	*thread = (struct tk_vm_thread){ 0 };
	walk->source = remote;
	tk_walk_thread(walk, recipe, context_mem_addr, thread);
	for (uint64_t i = 0; i < thread->frame_count; i++) {
		if (i % TK_CHUNK_FRAMES == 0)
			tk_walk_load_chunk(walk, thread->frames_mem_addr + i * recipe->frame_size,
			                   TK_MIN(thread->frame_count - i, TK_CHUNK_FRAMES), recipe->frame_size,
			                   thread->values_mem_addr);
		tk_walk_frame(walk, i % TK_CHUNK_FRAMES, recipe->frame_size, &follower->frames[i]);
	}
	return thread;
}

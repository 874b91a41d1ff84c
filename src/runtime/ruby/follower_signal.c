/* Follows Ruby's recipe from user space. A signal handler may call this. */
#include "base/util.h"
#include "process/own_memory.h"
#include "runtime/read_cache.h"
#include "runtime/ruby/recipe_walk.h"
#include "runtime/ruby/ruby.h"

struct blocks {
	struct tk_span own; /* the VM's stack, if it is the calling thread's */
	struct tk_read_cache cache;
};

/* Only deep stacks touch most of it. */
struct follower {
	struct tk_recipe_walk walk;
	struct blocks blocks;
	struct tk_vm_thread thread;
	struct tk_vm_frame frames[TK_MAX_CHUNKS * TK_CHUNK_FRAMES];
};

TK_WALK_INLINE bool tk_walk_fetch(const struct tk_recipe_walk *walk, void *bytes, __u32 len,
                                  __u64 mem_addr)
{
	struct blocks *blocks = walk->source;

	if (mem_addr - blocks->own.mem_addr < blocks->own.len &&
	    len <= blocks->own.len - (mem_addr - blocks->own.mem_addr)) {
		tk_own_stack_read(mem_addr, bytes, len);
		return true;
	}
	return tk_read_cache_read(&blocks->cache, mem_addr, bytes, len);
}

size_t tk_ruby_copy_space(void)
{
	return sizeof(struct follower);
}

static uint64_t context_of(const struct tk_remote *remote, const struct tk_ruby_recipe *recipe,
                           uint64_t thread_pointer)
{
	uint64_t dtv_mem_addr =
		tk_remote_word(remote, thread_pointer + (uint64_t)(int64_t)recipe->dtv_slot);
	uint64_t block_mem_addr = tk_remote_word(remote, dtv_mem_addr + recipe->dtv_offset);

	return tk_remote_word(remote, block_mem_addr + recipe->tls_offset);
}

struct tk_span tk_ruby_copy_frames(void *space, const struct tk_recipe *any_recipe,
                                   const struct tk_remote *remote, struct tk_copy_request request)
{
	const struct tk_ruby_recipe *recipe = tk_ruby_recipe_of(any_recipe);
	uint64_t context_mem_addr = request.thread_pointer
	                                ? context_of(remote, recipe, request.thread_pointer)
	                                : request.context_mem_addr;
	uint64_t own_sp = request.own_sp;
	struct follower *follower = space;
	struct tk_recipe_walk *walk = &follower->walk;
	struct tk_vm_thread *thread = &follower->thread;

	*thread = (struct tk_vm_thread){ 0 };
	tk_read_cache_reset(&follower->blocks.cache, remote);
	follower->blocks.own.len = 0;
	walk->source = &follower->blocks;
	tk_walk_thread(walk, recipe, context_mem_addr, thread);
	/* Under M:N, a context that this thread has left can be in use elsewhere, or freed. */
	if (own_sp && tk_vm_stack_has(thread->stack_start_mem_addr, thread->stack_size, own_sp))
		follower->blocks.own =
			(struct tk_span){ thread->values_mem_addr, .len = thread->values_size };
	for (uint64_t i = 0; i < thread->frame_count; i++) {
		if (i % TK_CHUNK_FRAMES == 0)
			tk_walk_load_chunk(walk, thread->frames_mem_addr + i * recipe->frame_size,
			                   TK_MIN(thread->frame_count - i, TK_CHUNK_FRAMES), recipe->frame_size,
			                   thread->values_mem_addr);
		tk_walk_frame(walk, i % TK_CHUNK_FRAMES, recipe->frame_size, &follower->frames[i]);
	}
	thread->flags |= request.flags;
	return (struct tk_span){ .bytes = (const uint8_t *)thread,
		                     .len = sizeof(*thread) +
		                            thread->frame_count * sizeof(struct tk_vm_frame) };
}

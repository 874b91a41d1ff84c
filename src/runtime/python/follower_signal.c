/* Follows Python's recipe from user space. A signal handler may call this. */
#include "runtime/python/python.h"
#include "runtime/python/recipe_walk.h"
#include "runtime/read_cache.h"

/* Only deep stacks touch most of it. */
struct follower {
	struct tk_python_walk walk;
	struct tk_read_cache cache;
	struct tk_vm_thread thread;
	struct tk_python_frame frames[TK_PYTHON_MOST_CHUNKS * TK_PYTHON_CHUNK_FRAMES];
};

TK_WALK_INLINE bool tk_python_fetch(const struct tk_python_walk *walk, void *bytes, __u32 len,
                                    __u64 mem_addr)
{
	return tk_read_cache_read(walk->source, mem_addr, bytes, len);
}

TK_WALK_INLINE __u64 tk_python_string_print(struct tk_python_walk *walk, __u64 string)
{
	return tk_python_print_string(walk, string);
}

size_t tk_python_copy_space(void)
{
	return sizeof(struct follower);
}

static struct follower *reset(void *space, const struct tk_remote *remote)
{
	struct follower *follower = space;

	follower->thread = (struct tk_vm_thread){ 0 };
	follower->walk.source = &follower->cache;
	follower->walk.pid = (uint32_t)remote->pid;
	tk_read_cache_reset(&follower->cache, remote);
	return follower;
}

static struct tk_span copy_of(const struct follower *follower)
{
	return (struct tk_span){ .bytes = (const uint8_t *)&follower->thread,
		                     .len = sizeof(follower->thread) +
		                            follower->thread.frame_count * sizeof(*follower->frames) };
}

struct tk_span tk_python_copy_frames(void *space, const struct tk_recipe *recipe,
                                     const struct tk_remote *remote, struct tk_copy_request request)
{
	struct follower *follower = reset(space, remote);
	struct tk_python_walk *walk = &follower->walk;
	struct tk_vm_thread *thread = &follower->thread;

	tk_python_begin(walk, tk_python_recipe_of(recipe), request.thread_pointer, thread);
	for (int chunks = 0; chunks < TK_PYTHON_MOST_CHUNKS && !walk->progress; chunks++) {
		while (!walk->progress && walk->count < TK_PYTHON_CHUNK_FRAMES)
			tk_python_step(walk, &follower->frames[thread->frame_count]);
		thread->frame_count += walk->count;
		walk->may_skip_c_frame = walk->count = 0;
	}
	tk_python_end(walk, thread);
	thread->flags |= request.flags;
	return copy_of(follower);
}

struct tk_span tk_python_copy_suspended(void *space, const struct tk_recipe *recipe,
                                        const struct tk_remote *remote, const uint64_t *frames,
                                        size_t count)
{
	struct follower *follower = reset(space, remote);
	struct tk_python_walk *walk = &follower->walk;
	struct tk_vm_thread *thread = &follower->thread;

	*thread = (struct tk_vm_thread){ recipe->vm_mem_addr, *frames, .flags = TK_VM_IS_TASK };
	tk_python_begin_at(walk, tk_python_recipe_of(recipe), 0);
	for (size_t i = TK_MIN(count, TK_COUNT(follower->frames)); i--; walk->count = 0) {
		walk->frame = frames[i];
		tk_python_step(walk, &follower->frames[thread->frame_count++]);
		if (!walk->count)
			return (struct tk_span){ 0 };
	}
	return copy_of(follower);
}

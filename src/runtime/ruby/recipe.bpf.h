/* Ruby's part of the BPF program, which calls copy_ruby_frames(). */
#pragma once

#include <stddef.h>

#include "runtime/recipes.bpf.h"
#include "runtime/ruby/recipe_walk.h"

struct workbench {
	struct tk_recipe_walk walk;
	struct tk_bpf_page page;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TK_BPF_WRITERS_A_CPU);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct workbench));
} workbenches SEC(".maps");

TK_WALK_INLINE bool tk_walk_fetch(const struct tk_recipe_walk *walk, void *bytes, __u32 len,
                                  __u64 mem_addr)
{
	return !bpf_probe_read_user(bytes, len, (void *)mem_addr);
}

TK_WALK_INLINE void tk_walk_fetch_object(const struct tk_recipe_walk *walk, __u64 words[2],
                                         __u64 mem_addr)
{
	tk_walk_fetch(walk, words, 2 * sizeof(*words), mem_addr);
}

static __always_inline struct workbench *get_workbench(void)
{
	__u32 key = current_level();

	return bpf_map_lookup_elem(&workbenches, &key);
}

__noinline int copy_frame(__u64 index, __u64 frame_size)
{
	struct workbench *bench = get_workbench();

	if (bench)
		tk_walk_frame(&bench->walk, tk_walk_raw_frame(&bench->walk, index, frame_size),
		              (struct tk_vm_frame *)bench->page.bytes + index % TK_CHUNK_FRAMES);
	return 0;
}

/* Nonzero if the ring is full. */
__noinline int copy_chunk(__u64 frames_mem_addr, __u64 count, __u64 frame_size,
                          __u64 values_mem_addr)
{
	struct workbench *bench = get_workbench();

	if (!bench)
		return 1;
	tk_walk_load_chunk(&bench->walk, frames_mem_addr, count, frame_size, values_mem_addr);
	for (__u64 i = 0; i < TK_CHUNK_FRAMES; i++) {
		__u64 end = count;

		/* Or the verifier would follow each count to the end. */
		TK_WALK_OPAQUE(end);
		if (i >= end)
			break;
		copy_frame(i, frame_size);
	}
	return !send_frames(&bench->page, count * sizeof(struct tk_vm_frame));
}

/* Returns the count of chunks, or -1 if the ring is full. */
__noinline int copy_frames(__u64 frames_mem_addr, __u64 count, __u64 frame_size,
                           __u64 values_mem_addr)
{
	int chunks = 0;

	for (; chunks < TK_MAX_CHUNKS && count; chunks++) {
		/* The lesser of the count and a chunk, without a branch for the verifier to follow. */
		__u64 excess = count - TK_CHUNK_FRAMES;
		__u64 is_short = (__u64)((__s64)excess >> 63);

		TK_WALK_OPAQUE(is_short);
		__u64 part = TK_CHUNK_FRAMES + (excess & is_short);
		if (copy_chunk(frames_mem_addr, part, frame_size, values_mem_addr))
			return -1;
		frames_mem_addr += part * frame_size;
		count -= part;
	}
	return chunks;
}

/* Fills the thread, which stays zeroed without a recipe, and returns the size of its frames. */
__noinline int find_vm_thread(__u32 pid, __u64 thread_pointer, struct tk_vm_thread *thread)
{
	const struct tk_ruby_recipe *recipe = tk_ruby_recipe_of(find_recipe(pid));

	if (!recipe || !thread)
		return 0;
	tk_walk_thread(NULL, recipe, tk_walk_context(NULL, recipe, thread_pointer), thread);
	return (int)recipe->frame_size;
}

/* Fills the thread, and gives the length of the frames that it has put in the ring. Returns the
 * count of their chunks, or -1 if the ring is full. */
static __always_inline int copy_ruby_frames(__u32 pid, __u64 thread_pointer,
                                            struct tk_vm_thread *thread, __u64 *frames_len)
{
	__u32 frame_size = find_vm_thread(pid, thread_pointer, thread);

	*frames_len = thread->frame_count * sizeof(struct tk_vm_frame);
	return copy_frames(thread->frames_mem_addr, thread->frame_count, frame_size,
	                   thread->values_mem_addr);
}

/* Python's part of the BPF program, which calls copy_python_frames(). */
#pragma once

#include "runtime/python/recipe_walk.h"
#include "runtime/recipes.bpf.h"

struct python_bench {
	struct tk_python_walk walk;
	__u64 print; /* a global function can return only an int */
	struct tk_bpf_page page;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TK_BPF_WRITERS_A_CPU);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct python_bench));
} python_benches SEC(".maps");

static __always_inline struct python_bench *get_python_bench(void)
{
	__u32 key = current_level();

	return bpf_map_lookup_elem(&python_benches, &key);
}

TK_WALK_INLINE bool tk_python_fetch(const struct tk_python_walk *walk, void *bytes, __u32 len,
                                    __u64 mem_addr)
{
	return !bpf_probe_read_user(bytes, len, (void *)mem_addr);
}

__noinline int print_python_string(struct python_bench *bench, __u64 string)
{
	if (bench)
		bench->print = tk_python_print_string(&bench->walk, string);
	return 0;
}

TK_WALK_INLINE __u64 tk_python_string_print(struct tk_python_walk *walk, __u64 string)
{
	print_python_string((struct python_bench *)walk, string);
	return ((struct python_bench *)walk)->print;
}

/* Nonzero once the walk is over. */
__noinline int copy_python_frame(struct python_bench *bench)
{
	if (!bench)
		return 1;
	tk_python_step(&bench->walk, (struct tk_python_frame *)bench->page.bytes);
	return (int)bench->walk.progress;
}

/* Returns the count of frames that it has put in the ring, or -1 if that is full. */
__noinline int copy_python_chunk(struct python_bench *bench)
{
	if (!bench || bench->walk.progress)
		return 0;
	for (int i = 0; i < TK_PYTHON_CHUNK_FRAMES && !copy_python_frame(bench); i++)
		continue;
	__u64 count = bench->walk.count;
	bench->walk.may_skip_c_frame = bench->walk.count = 0;
	return !count || send_frames(&bench->page, count * sizeof(struct tk_python_frame)) ? (int)count
	                                                                                   : -1;
}

/* Fills the zeroed thread. Returns the count of the chunks that it has put in the ring, or -1 if
 * that is full. */
__noinline int copy_python_frames(__u32 pid, __u64 thread_pointer, struct tk_vm_thread *thread)
{
	const struct tk_recipe *recipe = find_recipe(pid);
	struct python_bench *bench = get_python_bench();
	int chunks = 0;

	if (!recipe || !bench || !thread)
		return 0;
	bench->walk.pid = pid;
	tk_python_begin(&bench->walk, tk_python_recipe_of(recipe), thread_pointer, thread);
	for (; chunks < TK_PYTHON_MOST_CHUNKS; chunks++) {
		int count = copy_python_chunk(bench);

		if (count < 0)
			return -1;
		if (!count)
			break;
		thread->frame_count += count;
	}
	tk_python_end(&bench->walk, thread);
	return chunks;
}

/* Following a recipe. This is compiled both into the BPF program and for user space, so indexes are
 * masked for the verifier's sake. The includer defines the two that fetch.
 *
 * All that can be freed or moved soon after the sample is looked at here: the environments, which
 * hold each frame's flags and method entry, and the svar that can stand in for that entry. */
#pragma once

#include "runtime/ruby/abi.h"
#include "runtime/ruby/recipe.h"
#include "runtime/walk.h"

#define TK_WALK_VALUES 2048
#define TK_WALK_RAW_WORDS (TK_CHUNK_FRAMES * TK_RUBY_MOST_FRAME_WORDS)
/* A miss costs a system call in user space, while in the kernel room is short. */
#ifdef __bpf__
#define TK_WALK_KNOWN_METHODS 256
#else
#define TK_WALK_KNOWN_METHODS 8192
#endif
#define TK_WALK_MAX_NESTING 16

/* Zeroed, it is ready. One read of many words costs little more than a read of one. */
struct tk_recipe_walk {
	void *source; /* for the includer */
	__u64 values_mem_addr;
	__u64 values_size;
	__u64 known_methods[TK_WALK_KNOWN_METHODS]; /* addresses that were found to hold one */
	__u64 values[TK_WALK_VALUES + TK_RUBY_ENV_WORDS];
	__u64 raw[TK_WALK_RAW_WORDS + TK_RUBY_MOST_FRAME_WORDS];
};

/* False, with the bytes zeroed, unless all were read. */
TK_WALK_INLINE bool tk_walk_fetch(const struct tk_recipe_walk *walk, void *bytes, __u32 len,
                                  __u64 mem_addr);

/* The same for the first words of an object in the collector's heap. */
TK_WALK_INLINE void tk_walk_fetch_object(const struct tk_recipe_walk *walk, __u64 words[2],
                                         __u64 mem_addr);

TK_WALK_INLINE __u64 tk_walk_word(const struct tk_recipe_walk *walk, __u64 mem_addr)
{
	__u64 word;

	tk_walk_fetch(walk, &word, sizeof(word), mem_addr);
	return word;
}

TK_WALK_INLINE __u64 tk_walk_context(const struct tk_recipe_walk *walk,
                                     const struct tk_ruby_recipe *recipe, __u64 thread_pointer)
{
	__u64 dtv_mem_addr = tk_walk_word(walk, thread_pointer + (__u64)(__s64)recipe->dtv_slot);

	return tk_walk_word(walk,
	                    tk_walk_word(walk, dtv_mem_addr + recipe->dtv_offset) + recipe->tls_offset);
}

TK_WALK_INLINE void tk_walk_gc(const struct tk_recipe_walk *walk,
                               const struct tk_ruby_recipe *recipe, struct tk_vm_thread *thread)
{
	if (recipe->gc_count_mem_addr)
		thread->gc_count = tk_walk_word(walk, recipe->gc_count_mem_addr);
	/* Other threads can be running C code meanwhile, but they count as stopped. */
	if (recipe->gc_flags_mem_addr &&
	    tk_walk_word(walk, recipe->gc_flags_mem_addr) & recipe->during_gc_mask &&
	    !(tk_walk_word(walk, thread->mem_addr + recipe->thread_status) & TK_RUBY_STATUS_MASK))
		thread->flags |= TK_VM_IN_GC;
}

/* Fills a zeroed thread. A recipe that outlived an exec finds nothing here. */
TK_WALK_INLINE void tk_walk_thread(const struct tk_recipe_walk *walk,
                                   const struct tk_ruby_recipe *recipe, __u64 context_mem_addr,
                                   struct tk_vm_thread *thread)
{
	__u64 context[TK_RUBY_CONTEXT_WORDS];
	__u64 machine[3];

	thread->vm_mem_addr = recipe->vm_mem_addr;
	if (!context_mem_addr || !tk_walk_fetch(walk, context, sizeof(context), context_mem_addr) ||
	    tk_walk_word(walk, context[TK_RUBY_CONTEXT_THREAD] + TK_RUBY_THREAD_VM * sizeof(__u64)) !=
	        recipe->vm_mem_addr)
		return;
	thread->mem_addr = context[TK_RUBY_CONTEXT_THREAD];
	thread->name = tk_walk_word(walk, thread->mem_addr + recipe->thread_name);
	tk_walk_fetch(walk, machine, sizeof(machine), context_mem_addr + recipe->context_stack_start);
	thread->stack_start_mem_addr = machine[0];
	thread->stack_size = machine[2];
	tk_walk_gc(walk, recipe, thread);

	/* Values grow up from the start of the VM's stack, and frames down from its end. */
	__u64 size = context[TK_RUBY_CONTEXT_STACK_SIZE] * sizeof(__u64);
	__u64 used = context[TK_RUBY_CONTEXT_STACK] + size - context[TK_RUBY_CONTEXT_FRAME];
	if (!context[TK_RUBY_CONTEXT_STACK] || used > size || !recipe->frame_size)
		return;
	__u64 count = used / recipe->frame_size;
	if (count > (__u64)TK_MAX_CHUNKS * TK_CHUNK_FRAMES) {
		count = (__u64)TK_MAX_CHUNKS * TK_CHUNK_FRAMES;
		thread->flags |= TK_VM_IS_CUT;
	}
	thread->values_mem_addr = context[TK_RUBY_CONTEXT_STACK];
	thread->values_size = size;
	thread->frames_mem_addr = context[TK_RUBY_CONTEXT_FRAME];
	thread->frame_count = (__u32)count;
}

TK_WALK_INLINE const __u64 *tk_walk_raw_frame(const struct tk_recipe_walk *walk, __u64 index,
                                              __u64 frame_size)
{
	__u64 word = index * (frame_size / sizeof(__u64));

	TK_WALK_OPAQUE(word);
	return &walk->raw[word % TK_WALK_RAW_WORDS];
}

/* Reads from 1 to TK_CHUNK_FRAMES frames, and the values around their environments. */
TK_WALK_INLINE void tk_walk_load_chunk(struct tk_recipe_walk *walk, __u64 frames_mem_addr,
                                       __u64 count, __u64 frame_size, __u64 values_mem_addr)
{
	enum {
		SLACK = 256,
		MOST_VALUE_BYTES = TK_WALK_VALUES * sizeof(__u64)
	};
	__u64 size = count * frame_size - 1;

	TK_WALK_OPAQUE(size);
	tk_walk_fetch(walk, walk->raw, size % (TK_WALK_RAW_WORDS * sizeof(__u64)) + 1, frames_mem_addr);
	__u64 end = tk_walk_raw_frame(walk, 0, frame_size)[TK_RUBY_FRAME_SP];
	__u64 start = tk_walk_raw_frame(walk, count - 1, frame_size)[TK_RUBY_FRAME_SP] - SLACK;

	if (start < values_mem_addr)
		start = values_mem_addr;
	if (end - start > MOST_VALUE_BYTES)
		start = end - MOST_VALUE_BYTES;
	size = end - start - 1;
	TK_WALK_OPAQUE(size);
	size = size % MOST_VALUE_BYTES + 1;
	walk->values_mem_addr = start;
	walk->values_size = tk_walk_fetch(walk, walk->values, (__u32)size, start) ? size : 0;
}

/* One that a proc or a binding has captured is on the heap. */
TK_WALK_INLINE void tk_walk_env(const struct tk_recipe_walk *walk, __u64 ep,
                                __u64 env[TK_RUBY_ENV_WORDS])
{
	__u64 mem_addr = ep - TK_RUBY_ENV_FLAGS * sizeof(__u64);
	__u64 offset = mem_addr - walk->values_mem_addr;

	if (offset >= walk->values_size || ep - walk->values_mem_addr >= walk->values_size) {
		tk_walk_fetch(walk, env, TK_RUBY_ENV_WORDS * sizeof(__u64), mem_addr);
		return;
	}
	offset /= sizeof(__u64);
	TK_WALK_OPAQUE(offset);
	const __u64 *words = &walk->values[offset % TK_WALK_VALUES];
	for (int i = 0; i < TK_RUBY_ENV_WORDS; i++)
		env[i] = words[i];
}

/* The method entry that this is or wraps, or 0, as by check_method_entry() in vm_insnhelper.c. */
TK_WALK_INLINE __u64 tk_walk_method_in(struct tk_recipe_walk *walk, __u64 object)
{
	for (int wrappers = 0; object && wrappers < 2; wrappers++) {
		__u64 *known = &walk->known_methods[object / 40 % TK_WALK_KNOWN_METHODS];
		__u64 words[2];

		if (*known == object)
			return object;
		tk_walk_fetch_object(walk, words, object);
		if ((words[0] & TK_RUBY_IMEMO_MASK) == TK_RUBY_METHOD_ENTRY)
			return *known = object;
		object = (words[0] & TK_RUBY_IMEMO_MASK) == TK_RUBY_SVAR ? words[1] : 0;
	}
	return 0;
}

/* It is quickest for a frame of the chunk that was loaded last. A block's method is that of an
 * outer scope. */
TK_WALK_INLINE void tk_walk_frame(struct tk_recipe_walk *walk, const __u64 *raw,
                                  struct tk_vm_frame *frame)
{
	__u64 env[TK_RUBY_ENV_WORDS];

	frame->pc = raw[TK_RUBY_FRAME_PC];
	frame->iseq = raw[TK_RUBY_FRAME_ISEQ];
	tk_walk_env(walk, raw[TK_RUBY_FRAME_EP], env);
	frame->flags = env[TK_RUBY_ENV_FLAGS];
	for (int level = 0; level < TK_WALK_MAX_NESTING; level++) {
		frame->method = tk_walk_method_in(walk, env[TK_RUBY_ENV_METHOD]);
		if (frame->method || !env[TK_RUBY_ENV_FLAGS] || env[TK_RUBY_ENV_FLAGS] & TK_RUBY_IS_LOCAL)
			return;
		tk_walk_env(walk, env[TK_RUBY_ENV_OUTER] & ~(__u64)TK_RUBY_POINTER_TAGS, env);
	}
}

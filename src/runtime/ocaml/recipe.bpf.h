/* OCaml's part of the BPF program. It does what stacks.c does in user space. The includer defines
 * copy_stack() and usual_stack_top(). */
#pragma once

#include "runtime/ocaml/recipe.h"

#define OCAML_CHUNK_WORDS 16
#define OCAML_CHUNK_BYTES (OCAML_CHUNK_WORDS * sizeof(__u64))

/* The address of the first link in the chunk, or 0. Links are aligned to their size. */
__noinline __u64 ocaml_link_in(__u64 mem_addr)
{
	struct tk_ocaml_link links[OCAML_CHUNK_BYTES / sizeof(struct tk_ocaml_link)];

	if (bpf_probe_read_user(links, sizeof(links), (void *)mem_addr))
		return 0;
	for (__u64 i = 0; i < sizeof(links) / sizeof(*links); i++) {
		if (tk_ocaml_may_be_link(links[i]) &&
		    read_user_word(links[i].fiber_mem_addr) == links[i].saved_sp &&
		    tk_ocaml_fiber_has(links[i].fiber_mem_addr,
		                       read_user_word(links[i].fiber_mem_addr +
		                                      offsetof(struct tk_ocaml_fiber, handler_mem_addr)),
		                       links[i].saved_sp))
			return mem_addr + i * sizeof(*links);
	}
	return 0;
}

__noinline __u64 ocaml_find_link(__u64 sp, __u64 top)
{
	sp &= -sizeof(struct tk_ocaml_link);
	for (__u64 i = 0; i < TK_MOST_BYTES_WITHOUT_TOP / OCAML_CHUNK_BYTES && sp < top; i++) {
		__u64 link = ocaml_link_in(sp);

		if (link)
			return link;
		sp += OCAML_CHUNK_BYTES;
	}
	return 0;
}

/* The lowest word of the chunk that points into the fiber below `lowest`, or else that. */
__noinline __u64 ocaml_lowest_in(__u64 mem_addr, __u64 fiber, __u64 lowest)
{
	__u64 words[OCAML_CHUNK_WORDS];

	bpf_probe_read_user(words, sizeof(words), (void *)mem_addr);
	for (__u64 i = 0; i < OCAML_CHUNK_WORDS; i++) {
		if (tk_ocaml_fiber_has(fiber, lowest, words[i]))
			lowest = words[i];
		TK_WALK_OPAQUE(lowest);
	}
	return lowest;
}

__noinline __u64 ocaml_lowest_near(__u64 link, __u64 sp, __u64 fiber, __u64 lowest)
{
	__u64 end = link + sizeof(struct tk_ocaml_link);

	for (__u64 i = 0; i < TK_OCAML_SAVED_SP_REACH / OCAML_CHUNK_BYTES && end > sp; i++)
		lowest = ocaml_lowest_in(end -= OCAML_CHUNK_BYTES, fiber, lowest);
	return lowest;
}

static __always_inline __u64 ocaml_handler_of(__u64 fiber)
{
	return read_user_word(fiber + offsetof(struct tk_ocaml_fiber, handler_mem_addr));
}

__noinline int ocaml_is_state(__u64 mem_addr, __u64 fiber_offset)
{
	struct tk_ocaml_current current;

	return tk_ocaml_may_be_pointer(mem_addr) &&
	       !bpf_probe_read_user(&current, sizeof(current), (void *)(mem_addr + fiber_offset)) &&
	       tk_ocaml_may_be_link(
			   (struct tk_ocaml_link){ current.fiber_mem_addr, current.exception_mem_addr }) &&
	       current.exception_mem_addr <= ocaml_handler_of(current.fiber_mem_addr);
}

/* 0 for a thread that has let go of its domain, as it does for a blocking call. */
__noinline __u64 ocaml_find_state(__u64 tls_mem_addr, __u64 fiber_offset)
{
	for (__u64 i = TK_OCAML_TLS_WORDS; i--;) {
		__u64 word = read_user_word(tls_mem_addr + i * sizeof(word));

		if (ocaml_is_state(word, fiber_offset))
			return word;
	}
	return 0;
}

/* Returns what copy_stack() does. */
__noinline int copy_ocaml_fibers(__u64 fiber, __u64 sp)
{
	int result = 0;

	for (int i = 0; i < TK_OCAML_MOST_FIBERS; i++) {
		__u64 handler = ocaml_handler_of(fiber);

		if (!tk_ocaml_fiber_has(fiber, handler, sp))
			break;
		result += copy_stack(sp, handler + sizeof(struct tk_ocaml_handler));
		fiber = read_user_word(handler + offsetof(struct tk_ocaml_handler, parent_mem_addr));
		if (!fiber || HAS_ENDED(result))
			break;
		result += copy_stack(fiber, fiber + sizeof(sp));
		TK_WALK_OPAQUE(result);
		if (HAS_ENDED(result))
			break;
		sp = read_user_word(fiber);
	}
	return result;
}

/* Returns what copy_stack() does. If *sp is on a fiber, it is moved to the thread's own stack. */
static __always_inline int copy_ocaml_stacks(const struct tk_ocaml_recipe *recipe,
                                             struct task_struct *task,
                                             const struct tk_bpf_sample *sample, __u64 *sp)
{
	__u64 state =
		ocaml_find_state(THREAD_POINTER(task) + (__u64)recipe->tls_offset, recipe->state_fiber);
	__u64 link = state ? read_user_word(state + recipe->state_link)
	                   : ocaml_find_link(*sp, usual_stack_top(task, *sp, sample));

	if (!link)
		return 0;
	__u64 fiber = read_user_word(state ? state + recipe->state_fiber : link);
	__u64 start = ocaml_handler_of(fiber);
	if (tk_ocaml_fiber_has(fiber, start, *sp)) {
		start = *sp;
		*sp = link;
	} else {
		if (tk_ocaml_fiber_has(fiber, start, sample->regs[OCAML_SAVED_SP_INDEX]))
			start = sample->regs[OCAML_SAVED_SP_INDEX];
		start = ocaml_lowest_near(link, *sp, fiber, start);
	}
	return copy_ocaml_fibers(fiber, start);
}

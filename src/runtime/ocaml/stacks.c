/* Copying a thread's stacks from user space, as recipe.bpf.h does in the kernel. */
#include "runtime/ocaml/ocaml.h"
#include "unwind/arch/arch.h"

#define WORD sizeof(uint64_t)

static struct tk_ocaml_fiber fiber_at(const struct tk_stack_copier *copier, uint64_t mem_addr)
{
	struct tk_ocaml_fiber fiber;

	tk_remote_read(&copier->remote, mem_addr, &fiber, sizeof(fiber));
	return fiber;
}

static void copy_fibers(struct tk_stack_copier *copier, uint64_t mem_addr, uint64_t sp)
{
	for (int i = 0; mem_addr && i < TK_OCAML_MOST_FIBERS; i++) {
		struct tk_ocaml_fiber fiber = fiber_at(copier, mem_addr);
		uint64_t end = fiber.handler_mem_addr + sizeof(struct tk_ocaml_handler);

		if (i) {
			copier->copy(copier, mem_addr, mem_addr + WORD);
			sp = fiber.saved_sp;
		}
		if (!tk_ocaml_fiber_has(mem_addr, fiber.handler_mem_addr, sp))
			return;
		struct tk_span copy = copier->copy(copier, sp, end);
		if (!tk_memory_read(&(struct tk_memory){ &copy, 1 }, end - WORD, WORD, &mem_addr))
			return;
	}
}

/* For a thread that has let go of its domain, as it does for a blocking call. */
static void follow_link(struct tk_stack_copier *copier, struct tk_span stack)
{
	struct tk_ocaml_link link;

	for (size_t at = -stack.mem_addr % sizeof(link); at + sizeof(link) <= stack.len;
	     at += sizeof(link)) {
		memcpy(&link, stack.bytes + at, sizeof(link));
		if (!tk_ocaml_may_be_link(link))
			continue;
		struct tk_ocaml_fiber fiber = fiber_at(copier, link.fiber_mem_addr);
		if (fiber.saved_sp == link.saved_sp &&
		    tk_ocaml_fiber_has(link.fiber_mem_addr, fiber.handler_mem_addr, link.saved_sp)) {
			copy_fibers(copier, link.fiber_mem_addr, link.saved_sp);
			return;
		}
	}
}

/* The lowest address on the fiber that a register, or the C code's first frames, point at. */
static uint64_t lowest_pointer(const struct tk_regs *regs, struct tk_span stack, uint64_t link,
                               uint64_t fiber, uint64_t lowest)
{
	struct tk_memory memory = { &stack, 1 };
	uint64_t word;

	for (unsigned reg = 0; reg < TK_MAX_REGS; reg++) {
		if (tk_regs_has(regs, reg) && tk_ocaml_fiber_has(fiber, lowest, regs->at[reg]))
			lowest = regs->at[reg];
	}
	for (uint64_t back = 0;
	     back < TK_OCAML_SAVED_SP_REACH && tk_memory_read(&memory, link + WORD - back, WORD, &word);
	     back += WORD) {
		if (tk_ocaml_fiber_has(fiber, lowest, word))
			lowest = word;
	}
	return lowest;
}

/* 0 if the thread has no domain, or its thread pointer is unknown. */
static uint64_t find_state(const struct tk_ocaml_recipe *recipe,
                           const struct tk_stack_copier *copier)
{
	uint64_t words[TK_OCAML_TLS_WORDS];
	struct tk_ocaml_current current;

	if (!copier->thread_pointer ||
	    !tk_remote_read(&copier->remote, copier->thread_pointer + (uint64_t)recipe->tls_offset,
	                    words, sizeof(words)))
		return 0;
	for (size_t i = TK_COUNT(words); i--;) {
		if (tk_ocaml_may_be_pointer(words[i]) &&
		    tk_remote_read(&copier->remote, words[i] + recipe->state_fiber, &current,
		                   sizeof(current)) &&
		    tk_ocaml_may_be_link(
				(struct tk_ocaml_link){ current.fiber_mem_addr, current.exception_mem_addr }) &&
		    current.exception_mem_addr <= fiber_at(copier, current.fiber_mem_addr).handler_mem_addr)
			return words[i];
	}
	return 0;
}

void tk_ocaml_copy_stacks(const struct tk_vm *vm, struct tk_stack_copier *copier)
{
	const struct tk_ocaml_recipe *recipe = (const struct tk_ocaml_recipe *)&vm->recipe;
	const struct tk_remote *remote = &copier->remote;
	uint64_t sp = copier->regs->at[tk_arch_host()->sp_reg];
	uint64_t state = find_state(recipe, copier);
	uint64_t link = state ? tk_remote_word(remote, state + recipe->state_link) : 0;

	if (!link) {
		follow_link(copier, copier->copy(copier, sp, 0));
		return;
	}
	uint64_t fiber = tk_remote_word(remote, state + recipe->state_fiber);
	uint64_t top = fiber_at(copier, fiber).handler_mem_addr;
	if (tk_ocaml_fiber_has(fiber, top, sp)) {
		copy_fibers(copier, fiber, sp);
		copier->copy(copier, link, 0);
	} else {
		struct tk_span stack = copier->copy(copier, sp, 0);

		copy_fibers(copier, fiber, lowest_pointer(copier->regs, stack, link, fiber, top));
	}
}

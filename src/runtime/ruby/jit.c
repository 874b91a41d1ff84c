#include "runtime/ruby/jit.h"

#include "runtime/ruby/arch/arch.h"

#define WORD sizeof(uint64_t)
#define LARGEST_ENTRY_FRAME 160

static bool is_surely_ours(const struct tk_ruby_arch *arch, const struct tk_vm_thread *thread,
                           const struct tk_regs *regs)
{
	return tk_regs_has(regs, arch->control_frame_reg) &&
	       regs->at[arch->control_frame_reg] - thread->values_mem_addr < thread->values_size;
}

/* With frame pointers on, each of the compiled frames is a link. Without, it is left alone. */
static void skip_frame_pointers(const struct tk_walk *walk, uint64_t from, uint64_t to,
                                struct tk_regs *regs)
{
	uint64_t *fp = &regs->at[walk->arch->fp_reg];

	while (tk_regs_has(regs, walk->arch->fp_reg) && *fp >= from && *fp < to) {
		from = *fp + WORD;
		if (!tk_memory_read(&walk->snapshot->stack, *fp, WORD, fp))
			regs->known &= ~(UINT64_C(1) << walk->arch->fp_reg);
	}
}

/* The site of that return address if it follows the interpreter's call through a register, or 0. */
static uint32_t entry_site(struct tk_walk *walk, const struct tk_module *interpreter, uint64_t word)
{
	uint32_t id = tk_walk_find_site(walk, word, true);

	return tk_walk_site(walk, id)->module == interpreter &&
	               tk_sites_checked(walk->sites, id)->call.is_by_register
	           ? id
	           : 0;
}

/* At the very start and end, the way back is only in the link register, and in no record. */
static bool leave_without_frame(struct tk_walk *walk, const struct tk_module *interpreter,
                                const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct tk_arch *arch = walk->arch;
	uint64_t link = frame->regs.at[arch->link_reg];
	uint64_t saved = 0;
	struct tk_rule rule;

	if (!tk_arch_has_link(arch) || !tk_regs_has(&frame->regs, arch->link_reg) ||
	    !entry_site(walk, interpreter, link))
		return false;
	tk_memory_read(&walk->snapshot->stack, frame->regs.at[arch->fp_reg] + WORD, WORD, &saved);
	arch->entry_rule(&rule);
	return (saved ^ link) & walk->address_mask && !tk_walk_try(walk, &rule, frame, caller) &&
	       tk_walk_settle_sp(walk, caller);
}

/* YJIT's methods call each other by jumps, so one native frame holds them all, with a few saved
 * registers in it. ZJIT's have a frame each. Either is entered by a call through a register. */
bool tk_ruby_leave_jit(const struct tk_ruby_arch *arch, struct tk_walk *walk,
                       const struct tk_module *interpreter, const struct tk_vm_thread *thread,
                       const struct tk_cursor *frame, struct tk_cursor *caller)
{
	uint64_t sp = frame->regs.at[walk->arch->sp_reg];
	uint64_t limit = is_surely_ours(arch, thread, &frame->regs) ? TK_MIB : LARGEST_ENTRY_FRAME;
	uint64_t word;

	if (leave_without_frame(walk, interpreter, frame, caller))
		return true;
	/* A return address lies 8 bytes off the stack's alignment. */
	for (uint64_t at = sp | WORD;
	     at - sp < limit && tk_memory_read(&walk->snapshot->stack, at, WORD, &word);
	     at += 2 * WORD) {
		uint32_t id = entry_site(walk, interpreter, word);

		if (!id)
			continue;
		*caller = (struct tk_cursor){ frame->regs, id, .is_return = true };
		caller->regs.known &= UINT64_C(1) << walk->arch->fp_reg | arch->regs_that_jit_keeps;
		skip_frame_pointers(walk, sp, at, &caller->regs);
		tk_regs_set(&caller->regs, walk->arch->sp_reg, at + WORD);
		tk_regs_set(&caller->regs, walk->arch->pc_reg, caller->regs.pc = word & walk->address_mask);
		return true;
	}
	return false;
}

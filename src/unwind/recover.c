/* Finding a caller from the stack itself. Stacks are full of stale return addresses, so the methods
 * come in the order of the proof that they give. */
#include "unwind/unwind.h"
#include "unwind/walk.h"

#define SLOT 8
#define MAX_PROVEN_FRAME (16 * TK_KIB)
#define MAX_UNPROVEN_FRAME 256
#define MAX_VARIABLE_FRAME (128 * TK_KIB)

/* Whether the call before `candidate` leads to `site`. If it does, the rule is filled. */
static enum tk_reach reaches(struct tk_walk *walk, uint32_t candidate, uint32_t site,
                             struct tk_rule *rule)
{
	const struct tk_site *from = tk_sites_checked(walk->sites, candidate);
	const struct tk_site *to = tk_walk_site(walk, site);
	uint64_t pair = tk_map_pair(candidate, site);
	uint64_t known = tk_map_get(&walk->unwinder->reaches, pair);
	uint64_t start_elf_addr = from->call.target_elf_addr;

	if (!from->call.found)
		return TK_REACH_NO;
	if (!start_elf_addr)
		return TK_REACH_PERHAPS;
	if (known && known - 1 != TK_REACH_YES)
		return (enum tk_reach)(known - 1);
	tk_code_use(&walk->sites->code, from->module->elf);
	enum tk_reach reach =
		walk->arch->prologue_rule(&walk->sites->code, start_elf_addr,
	                              from->module == to->module ? to->next_elf_addr : 0, rule);
	tk_map_put(&walk->unwinder->reaches, pair, reach + 1);
	return reach;
}

bool tk_walk_may_call(struct tk_walk *walk, uint32_t return_site, uint32_t site)
{
	const struct tk_site *from = tk_sites_checked(walk->sites, return_site);
	const struct tk_site *to = tk_walk_site(walk, site);
	struct tk_rule rule;

	return !from->call.target_elf_addr ||
	       (from->module == to->module &&
	        from->call.target_elf_addr == to->next_elf_addr - to->function_offset) ||
	       reaches(walk, return_site, site, &rule) != TK_REACH_NO;
}

/* A rule that has once been proved serves the site from then on. */
static void adopt(struct tk_walk *walk, uint32_t id, const struct tk_rule *rule)
{
	struct tk_site *site = tk_walk_site(walk, id);
	uint32_t rule_id = tk_table_intern(&walk->sites->rules, rule);

	if (rule_id && (site->method == TK_METHOD_NONE || site->method == TK_METHOD_ANALYSIS)) {
		site->rule = rule_id;
		site->method = TK_METHOD_ANALYSIS;
	}
}

/* Looks for a return address whose call leads here, with a frame of exactly the size between.
 * Leaves in *unproven the size of the smallest frame that a call through a pointer would explain.
 */
static bool scan(struct tk_walk *walk, const struct tk_cursor *frame, uint64_t max_size,
                 struct tk_cursor *caller, int32_t *unproven)
{
	uint64_t sp = frame->regs.at[walk->arch->sp_reg];

	for (uint64_t size = 0; size < max_size; size += SLOT) {
		uint64_t word;
		struct tk_rule rule;

		if (!tk_memory_read(&walk->snapshot->stack, sp + size, SLOT, &word))
			continue;
		enum tk_reach reach =
			reaches(walk, tk_walk_find_site(walk, word, true), frame->site, &rule);
		if (reach == TK_REACH_YES &&
		    tk_rule_return_slot(&rule, rule.cfa_reg, frame->regs.at[rule.cfa_reg]) == sp + size &&
		    !tk_walk_try(walk, &rule, frame, caller)) {
			adopt(walk, frame->site, &rule);
			return true;
		}
		/* The ABI aligns the stack to 16 bytes at such a call. */
		if (reach == TK_REACH_PERHAPS && *unproven < 0 && size <= MAX_UNPROVEN_FRAME &&
		    (sp + size + SLOT) % 16 == 0)
			*unproven = (int32_t)size;
	}
	return false;
}

/* Until a function calls, it may have the return address in the link register alone. */
static bool leave_by_link(struct tk_walk *walk, const struct tk_cursor *frame,
                          struct tk_cursor *caller)
{
	unsigned link = walk->arch->link_reg;
	struct tk_rule rule;

	if (!tk_arch_has_link(walk->arch) || !tk_regs_has(&frame->regs, link) ||
	    reaches(walk, tk_walk_find_site(walk, frame->regs.at[link], true), frame->site, &rule) !=
	        TK_REACH_YES ||
	    tk_walk_try(walk, &rule, frame, caller))
		return false;
	adopt(walk, frame->site, &rule);
	return true;
}

enum tk_stop tk_walk_recover(struct tk_walk *walk, const struct tk_cursor *frame,
                             struct tk_cursor *caller)
{
	const struct tk_arch *arch = walk->arch;
	uint64_t sp = frame->regs.at[arch->sp_reg];
	struct tk_cursor by_frame_pointer;
	struct tk_rule rule;
	int32_t unproven = -1;

	if (leave_by_link(walk, frame, caller))
		return TK_STOP_NONE;
	bool has_frame_pointer = frame->regs.at[arch->fp_reg] >= sp &&
	                         !tk_walk_try_frame_pointer(walk, frame, &by_frame_pointer);
	uint64_t max_size =
		has_frame_pointer ? by_frame_pointer.regs.at[arch->sp_reg] - sp : UINT64_MAX;

	if (scan(walk, frame, TK_MIN(max_size, MAX_PROVEN_FRAME), caller, &unproven))
		return TK_STOP_NONE;
	if (has_frame_pointer) {
		*caller = by_frame_pointer;
		return TK_STOP_NONE;
	}
	/* If a rule was found and failed, sp itself is in doubt. */
	if (unproven < 0 || tk_walk_site(walk, frame->site)->method != TK_METHOD_NONE)
		return TK_STOP_NO_RULE;
	arch->frame_size_rule(unproven, tk_arch_has_link(arch), &rule);
	enum tk_stop stop = tk_walk_try(walk, &rule, frame, caller);
	return stop || !tk_arch_has_link(arch) || tk_walk_settle_sp(walk, caller) ? stop
	                                                                          : TK_STOP_NO_RULE;
}

/* Takes the site's own rule, with the frame pointer that would put the CFA here. */
static enum tk_stop try_cfa(struct tk_walk *walk, const struct tk_cursor *frame, uint64_t cfa,
                            struct tk_cursor *caller)
{
	struct tk_rule rule = walk->sites->rules.at[tk_walk_site(walk, frame->site)->rule];
	struct tk_cursor completed = *frame;

	if (rule.cfa_is_expr)
		return TK_STOP_NO_REGISTER;
	tk_regs_set(&completed.regs, rule.cfa_reg, cfa - (uint64_t)(int64_t)rule.cfa_off);
	return tk_walk_try(walk, &rule, &completed, caller);
}

enum tk_stop tk_walk_without_frame_pointer(struct tk_walk *walk, const struct tk_cursor *frame,
                                           struct tk_cursor *caller)
{
	const struct tk_site site = *tk_walk_site(walk, frame->site);
	uint64_t sp = frame->regs.at[walk->arch->sp_reg];
	const struct tk_reg_rule *saved =
		tk_rule_for(&walk->sites->rules.at[site.rule], walk->arch->link_reg);
	uint64_t depth =
		saved && saved->how == TK_REG_AT_OFFSET ? (uint64_t) - (int64_t)saved->value : SLOT;
	struct tk_rule rule;

	tk_code_use(&walk->sites->code, site.module->elf);
	if (walk->arch->prologue_rule(&walk->sites->code, site.next_elf_addr - site.function_offset,
	                              site.next_elf_addr, &rule) == TK_REACH_YES &&
	    rule.cfa_reg == walk->arch->sp_reg &&
	    !try_cfa(walk, frame, sp + (uint64_t)rule.cfa_off, caller))
		return TK_STOP_NONE;

	/* Its size varies, so take the nearest call that is known to lead here. */
	for (uint64_t at = sp, word;
	     at - sp < MAX_VARIABLE_FRAME && tk_memory_read(&walk->snapshot->stack, at, SLOT, &word);
	     at += SLOT) {
		if (reaches(walk, tk_walk_find_site(walk, word, true), frame->site, &rule) ==
		        TK_REACH_YES &&
		    !try_cfa(walk, frame, at + depth, caller))
			return TK_STOP_NONE;
	}
	return TK_STOP_NO_REGISTER;
}

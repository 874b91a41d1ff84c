/* For a CPU whose calls leave the return address in a link register. A function that calls saves it
 * in a frame record, beside its caller's frame pointer. gcc puts that record at the bottom of the
 * frame and clang at the top, so the record alone does not tell the caller's sp. */
#include "unwind/unwind.h"
#include "unwind/walk.h"

#define SLOT 8
#define RECORD 16
#define MAX_FRAME (16 * TK_KIB)
#define MAX_UNPROVEN_FRAME 512
#define FEWEST_ADDRESS_BITS 39

/* The kernel maps the vDSO and libraries near the top of the addresses that it offers. */
uint64_t tk_walk_address_mask(const struct tk_arch *arch, const struct tk_space *space)
{
	size_t count = space->mappings.len;
	uint64_t highest = count ? space->mappings.at[count - 1].start_mem_addr : UINT64_MAX;

	if (!tk_arch_has_link(arch))
		return UINT64_MAX;
	return UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (FEWEST_ADDRESS_BITS - 1));
}

static uint32_t return_site_at(struct tk_walk *walk, uint64_t mem_addr)
{
	uint64_t word = 0;

	tk_memory_read(&walk->snapshot->stack, mem_addr, SLOT, &word);
	uint32_t id = tk_walk_find_site(walk, word, true);
	return tk_sites_checked(walk->sites, id)->can_be_returned_to ? id : 0;
}

bool tk_walk_settle_sp(struct tk_walk *walk, struct tk_cursor *frame)
{
	const struct tk_arch *arch = walk->arch;
	const struct tk_site *site = tk_walk_site(walk, frame->site);

	if (!tk_arch_has_link(arch) || !site->rule || site->method == TK_METHOD_GO ||
	    !tk_regs_has(&frame->regs, arch->fp_reg))
		return false;
	const struct tk_rule *rule = &walk->sites->rules.at[site->rule];
	const struct tk_reg_rule *saved = tk_rule_for(rule, arch->fp_reg);
	uint64_t fp = frame->regs.at[arch->fp_reg];

	if (rule->cfa_is_expr || !saved || saved->how != TK_REG_AT_OFFSET)
		return false;
	uint64_t sp = rule->cfa_reg == arch->sp_reg
	                  ? fp - (uint64_t)(int64_t)(rule->cfa_off + saved->value)
	                  : frame->regs.at[arch->sp_reg];
	if (sp - frame->regs.at[arch->sp_reg] > MAX_FRAME)
		return false;
	uint32_t caller = return_site_at(walk, fp + SLOT);
	if (!caller || !tk_walk_may_call(walk, caller, frame->site))
		return false;
	frame->regs.at[arch->sp_reg] = sp;
	return true;
}

/* The function that the call before that return address leads to is the leaf's caller, if its frame
 * reaches from `sp` to exactly there. Which of its calls was made is unknown, so it is shown at its
 * start. */
static bool pass_called_function(struct tk_walk *walk, struct tk_cursor frame, uint64_t at,
                                 struct tk_cursor *caller)
{
	const struct tk_site from = *tk_walk_site(walk, return_site_at(walk, at));
	uint64_t sp = frame.regs.at[walk->arch->sp_reg];
	struct tk_rule rule;

	tk_code_use(&walk->sites->code, from.module->elf);
	uint64_t inside = walk->arch->first_call(&walk->sites->code, from.call.target_elf_addr, &rule);
	if (!inside || tk_rule_return_slot(&rule, walk->arch->sp_reg, sp) != at ||
	    tk_walk_try(walk, &rule, &frame, caller))
		return false;
	uint64_t bias = caller->regs.pc - from.next_elf_addr;
	/* The function that was called may have jumped on to another. */
	uint32_t offset =
		tk_walk_site(walk, tk_walk_find_site(walk, bias + inside, true))->function_offset;
	uint64_t start = bias + (offset ? inside - offset : from.call.target_elf_addr);
	return tk_vec_push(&walk->unwinder->frames,
	                   (struct tk_unwound){ tk_walk_find_site(walk, start, false), start, sp });
}

/* A function that was called through a pointer stays unknown. */
static bool pass_record(struct tk_walk *walk, struct tk_cursor frame, uint64_t at,
                        struct tk_cursor *caller)
{
	uint64_t sp = frame.regs.at[walk->arch->sp_reg];
	struct tk_rule rule;

	walk->arch->frame_size_rule((int32_t)(at - sp), true, &rule);
	frame.regs.known = UINT64_C(1) << walk->arch->sp_reg;
	return at % RECORD && at - sp < MAX_UNPROVEN_FRAME &&
	       !tk_walk_try(walk, &rule, &frame, caller) &&
	       (tk_walk_settle_sp(walk, caller) ||
	        (walk->guide && caller->site == TK_SITE_ANONYMOUS)) &&
	       tk_vec_push(&walk->unwinder->frames, (struct tk_unwound){ .sp = sp });
}

enum tk_stop tk_walk_without_link(struct tk_walk *walk, const struct tk_cursor *frame,
                                  struct tk_cursor *caller)
{
	const struct tk_rule *rule = &walk->sites->rules.at[tk_walk_site(walk, frame->site)->rule];
	struct tk_cursor above = { frame->regs, .is_return = true };
	uint64_t sp = above.regs.at[walk->arch->sp_reg] += (uint64_t)rule->cfa_off;

	if (rule->cfa_is_expr || rule->cfa_reg != walk->arch->sp_reg || tk_rule_for(rule, rule->ra_reg))
		return TK_STOP_NO_REGISTER;
	for (uint64_t at = sp; at - sp < MAX_FRAME; at += SLOT) {
		uint32_t id = return_site_at(walk, at);
		struct tk_rule unused;

		if (!id)
			continue;
		const struct tk_site *site = tk_walk_site(walk, id);
		bool is_known = site->call.target_elf_addr;
		if (is_known) {
			tk_code_use(&walk->sites->code, site->module->elf);
			is_known =
				walk->arch->first_call(&walk->sites->code, site->call.target_elf_addr, &unused);
		}
		if ((is_known ? pass_called_function : pass_record)(walk, above, at, caller))
			return TK_STOP_NONE;
	}
	return TK_STOP_NO_REGISTER;
}

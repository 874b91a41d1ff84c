/* A precise sample has the pc of one instruction, and the other registers from after it. */
#include "unwind/unwind.h"
#include "unwind/walk.h"

#define CALLERS_A_FUNCTION 16
#define FRAMES_TO_LEARN_FROM 3

/* For unwinder->callers, whose values are pairs of sites: a caller, and its own. */
static uint64_t key_of(const struct tk_site *site, uint64_t slot)
{
	uint64_t words[] = { site->module->id, site->next_elf_addr - site->function_offset, slot };

	return tk_hash_bytes(words, sizeof(words));
}

static bool knows_function(const struct tk_site *site)
{
	return site->module && site->method == TK_METHOD_TABLE;
}

void tk_walk_learn_callers(struct tk_walk *walk)
{
	const struct tk_unwound *frames = walk->unwinder->frames.at;

	for (size_t i = 0; i < FRAMES_TO_LEARN_FROM && i + 2 < walk->unwinder->frames.len; i++) {
		const struct tk_site *site = tk_walk_site(walk, frames[i].site);
		uint64_t pair = tk_map_pair(frames[i + 1].site, frames[i + 2].site);
		uint64_t slot = 0;

		if (!knows_function(site) || !knows_function(tk_walk_site(walk, frames[i + 1].site)))
			continue;
		for (uint64_t known; slot < CALLERS_A_FUNCTION &&
		                     (known = tk_map_get(&walk->unwinder->callers, key_of(site, slot))) &&
		                     known != pair;)
			slot++;
		if (slot == CALLERS_A_FUNCTION)
			slot = tk_hash_u64(pair) % CALLERS_A_FUNCTION;
		tk_map_put(&walk->unwinder->callers, key_of(site, slot), pair);
	}
}

/* 0 if this process has not mapped it. */
static uint64_t mem_addr_of(const struct tk_space *space, const struct tk_site *site)
{
	for (size_t i = 0; i < space->mappings.len; i++) {
		const struct tk_mapping *mapping = &space->mappings.at[i];
		uint64_t bias;

		if (mapping->module == site->module &&
		    tk_elf_bias(site->module->elf, mapping->start_mem_addr, mapping->file_off, &bias))
			return bias + site->next_elf_addr;
	}
	return 0;
}

/* After a return its address lies below the copy. But a caller that the function has had before is
 * its caller now, if the stack goes on from that frame as it did then. */
static bool find_returned_to(struct tk_walk *walk, struct tk_cursor *frame)
{
	const struct tk_site leaf = *tk_walk_site(walk, frame->site);

	for (uint64_t slot = 0; knows_function(&leaf) && slot < CALLERS_A_FUNCTION; slot++) {
		uint64_t pair = tk_map_get(&walk->unwinder->callers, key_of(&leaf, slot));
		struct tk_cursor caller = { frame->regs, (uint32_t)(pair >> 32), true };
		struct tk_cursor next;

		if (!pair)
			break;
		const struct tk_site *site = tk_walk_site(walk, caller.site);
		tk_regs_set(&caller.regs, walk->arch->pc_reg,
		            caller.regs.pc = mem_addr_of(walk->space, site));
		if (caller.regs.pc &&
		    !tk_walk_try(walk, &walk->sites->rules.at[site->rule], &caller, &next) &&
		    next.site == (uint32_t)pair) {
			*frame = caller;
			return true;
		}
	}
	return false;
}

enum tk_effect tk_walk_pass_instruction(struct tk_walk *walk, struct tk_cursor *frame)
{
	const struct tk_site *site = tk_walk_site(walk, frame->site);
	struct tk_cursor after = *frame;
	struct tk_rule rule;
	size_t len;

	if (!site->module || !site->module->elf)
		return TK_EFFECT_JUMPS;
	tk_code_use(&walk->sites->code, site->module->elf);
	enum tk_effect effect = walk->arch->effect_at(&walk->sites->code, site->next_elf_addr, &len);
	uint64_t next_mem_addr = frame->regs.pc + len;

	if (effect == TK_EFFECT_RETURNS)
		return find_returned_to(walk, frame) ? effect : TK_EFFECT_JUMPS;
	if (effect == TK_EFFECT_CALLS) {
		walk->arch->entry_rule(&rule);
		if (!tk_walk_try(walk, &rule, frame, &after) && after.regs.pc == next_mem_addr)
			*frame = after;
	} else if (effect == TK_EFFECT_GOES_ON) {
		tk_regs_set(&after.regs, walk->arch->pc_reg, after.regs.pc = next_mem_addr);
		after.site = tk_walk_find_site(walk, next_mem_addr, false);
		if (after.site)
			*frame = after;
	}
	return effect;
}

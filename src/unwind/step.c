#include "unwind/step.h"

struct step {
	const struct tk_rule *rule;
	const struct tk_regs *regs;
	const struct tk_memory *memory;
	uint64_t sp;
	uint64_t cfa;
};

static enum tk_stop from_register(const struct tk_regs *regs, uint64_t reg, uint64_t *value)
{
	if (!tk_regs_has(regs, reg))
		return TK_STOP_NO_REGISTER;
	*value = regs->at[reg];
	return TK_STOP_NONE;
}

static enum tk_stop from_slot(const struct step *step, unsigned reg, uint64_t mem_addr,
                              uint64_t *value)
{
	if (tk_memory_read(step->memory, mem_addr, sizeof(*value), value))
		return TK_STOP_NONE;
	/* Compilers do not mark a register as restored when an epilogue pops it. */
	if (reg != step->rule->ra_reg && mem_addr < step->sp && step->sp - mem_addr <= 256)
		return from_register(step->regs, reg, value);
	return TK_STOP_NOT_COPIED;
}

static enum tk_stop recover(const struct step *step, const struct tk_reg_rule *rule,
                            uint64_t *value)
{
	uint64_t mem_addr = step->cfa + (uint64_t)(int64_t)rule->value;
	enum tk_stop stop;

	switch (rule->how) {
	case TK_REG_AT_OFFSET:
		return from_slot(step, rule->reg, mem_addr, value);
	case TK_REG_IS_OFFSET:
		*value = mem_addr;
		return TK_STOP_NONE;
	case TK_REG_IN_REGISTER:
		return from_register(step->regs, (uint64_t)rule->value, value);
	case TK_REG_AT_EXPR:
		stop =
			tk_evaluate(step->rule, rule->value, step->regs, step->memory, &step->cfa, &mem_addr);
		return stop ? stop : from_slot(step, rule->reg, mem_addr, value);
	case TK_REG_IS_EXPR:
		return tk_evaluate(step->rule, rule->value, step->regs, step->memory, &step->cfa, value);
	case TK_REG_SAME:
		return from_register(step->regs, rule->reg, value);
	default:
		/* DWARF 5, section 6.4.4: an undefined return address marks the outermost frame. */
		return TK_STOP_COMPLETE;
	}
}

static enum tk_stop find_cfa(struct step *step)
{
	const struct tk_rule *rule = step->rule;

	if (rule->cfa_is_expr)
		return tk_evaluate(rule, rule->cfa_off, step->regs, step->memory, NULL, &step->cfa);
	enum tk_stop stop = from_register(step->regs, rule->cfa_reg, &step->cfa);
	step->cfa += (uint64_t)(int64_t)rule->cfa_off;
	return stop;
}

enum tk_stop tk_unwind_step(const struct tk_arch *arch, const struct tk_rule *rule,
                            const struct tk_regs *regs, const struct tk_memory *memory,
                            struct tk_regs *caller)
{
	struct step step = { rule, regs, memory, .sp = regs->at[arch->sp_reg] };
	enum tk_stop stop = find_cfa(&step);

	if (stop)
		return stop;
	*caller = *regs;
	caller->known &= arch->preserved_regs;
	tk_regs_set(caller, arch->sp_reg, step.cfa);
	for (size_t i = 0; i < rule->count; i++) {
		unsigned reg = rule->regs[i].reg;
		uint64_t value = 0;

		stop = recover(&step, &rule->regs[i], &value);
		if (!stop)
			tk_regs_set(caller, reg, value);
		else if (reg == rule->ra_reg)
			return stop;
		else
			caller->known &= ~(UINT64_C(1) << reg);
	}
	if (rule->ra_reg != arch->pc_reg && !tk_regs_has(caller, rule->ra_reg) &&
	    !tk_regs_has(regs, rule->ra_reg))
		return TK_STOP_NO_REGISTER;
	if ((rule->ra_reg == arch->pc_reg && !tk_regs_has(caller, rule->ra_reg)) ||
	    !tk_regs_has(caller, arch->sp_reg))
		return TK_STOP_NO_RULE;
	/* The call has overwritten what the caller had in its link register. */
	caller->pc = caller->at[rule->ra_reg];
	caller->known &= ~(UINT64_C(1) << rule->ra_reg);
	tk_regs_set(caller, arch->pc_reg, caller->pc);
	return TK_STOP_NONE;
}

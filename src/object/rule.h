/* How to get from one instruction to its function's caller: a row of DWARF's call frame table
 * (DWARF 5, section 6.4.1). Go's tables and the analysis of machine code produce the same thing.
 * Registers go by their DWARF numbers. Plain data without padding, so it can be interned. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Enough for the general registers of x86-64 and aarch64. Rules for higher ones are dropped. */
#define TK_MAX_REGS 33

enum tk_recovery {
	TK_REG_SAME,
	TK_REG_UNDEFINED,
	TK_REG_AT_OFFSET,   /* saved at CFA + value */
	TK_REG_IS_OFFSET,   /* is CFA + value */
	TK_REG_IN_REGISTER, /* is in register `value` */
	TK_REG_AT_EXPR,     /* saved where the expression at `value` says */
	TK_REG_IS_EXPR,
};

struct tk_reg_rule {
	uint16_t reg;
	uint16_t how; /* an enum tk_recovery */
	int32_t value;
};

struct tk_rule {
	/* An expression is named by the offset, within these bytes, of its length. */
	const uint8_t *exprs;
	uint32_t exprs_len;
	int32_t cfa_off; /* the expression, if cfa_is_expr */
	uint16_t cfa_reg;
	uint16_t ra_reg;
	uint16_t count;
	bool cfa_is_expr;
	bool signal_frame; /* the caller was interrupted: its pc is not a return address */
	struct tk_reg_rule regs[TK_MAX_REGS]; /* `count` of them; other registers keep their values */
};

/* The rule for one register, or NULL if it keeps its value. */
static inline const struct tk_reg_rule *tk_rule_for(const struct tk_rule *rule, unsigned reg)
{
	for (size_t i = 0; i < rule->count; i++) {
		if (rule->regs[i].reg == reg)
			return &rule->regs[i];
	}
	return NULL;
}

/* Where the rule has the return address saved, if that register has that value; or 0. */
static inline uint64_t tk_rule_return_slot(const struct tk_rule *rule, unsigned reg, uint64_t value)
{
	const struct tk_reg_rule *saved = tk_rule_for(rule, rule->ra_reg);

	return saved && saved->how == TK_REG_AT_OFFSET && !rule->cfa_is_expr && rule->cfa_reg == reg
	           ? value + (uint64_t)((int64_t)rule->cfa_off + saved->value)
	           : 0;
}

/* For a register that the rule does not mention yet. */
static inline void tk_rule_add(struct tk_rule *rule, unsigned reg, enum tk_recovery how,
                               int32_t value)
{
	rule->regs[rule->count++] = (struct tk_reg_rule){ (uint16_t)reg, (uint16_t)how, value };
}

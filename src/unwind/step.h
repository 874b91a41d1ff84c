/* One step from a frame to its caller: a pure function of a rule, registers and bytes. */
#pragma once

#include "unwind/arch/arch.h"

/* Why a walk ended, or TK_STOP_NONE. */
enum tk_stop {
	TK_STOP_NONE,
	TK_STOP_COMPLETE,
	TK_STOP_NO_USER_STACK,
	TK_STOP_TOO_DEEP,
	TK_STOP_NOT_COPIED,
	TK_STOP_NO_RULE,
	TK_STOP_NO_REGISTER,
	TK_STOP_UNKNOWN_CODE,
	TK_STOP_NO_FILE,
	TK_STOP_32_BIT,
	TK_STOP_NO_RECIPE,
	TK_STOP_EXITED,
	TK_STOP_IN_TRANSIT,
	TK_STOP_HALF_LINKED,
	TK_STOP_LOST,
	TK_STOP_IN_KERNEL,
	TK_STOP_COUNT
};

/* Fills `caller` if it returns TK_STOP_NONE. */
enum tk_stop tk_unwind_step(const struct tk_arch *arch, const struct tk_rule *rule,
                            const struct tk_regs *regs, const struct tk_memory *memory,
                            struct tk_regs *caller);

/* Evaluates the rule's DWARF expression at `offset`. `pushed` may be NULL. */
enum tk_stop tk_evaluate(const struct tk_rule *rule, int32_t offset, const struct tk_regs *regs,
                         const struct tk_memory *memory, const uint64_t *pushed, uint64_t *value);

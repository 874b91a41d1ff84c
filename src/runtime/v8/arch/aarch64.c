#include "unwind/arch/aarch64.h"
#include "runtime/v8/arch/arch.h"

#define MOST_STEPS 300
#define DISPATCH_TABLE_REG 21

/* Code that calls, or that loads its caller's frame pointer, has a frame. Code that sets one up or
 * returns has none, and its link register is as its caller left it. */
static bool frameless_rule(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule)
{
	uint64_t branch = 0;

	tk_arch_aarch64.entry_rule(rule);
	for (int steps = 0; steps < MOST_STEPS; steps++) {
		struct tk_a64_insn insn = tk_a64_at(code, elf_addr);
		uint64_t target = elf_addr + (uint64_t)insn.offset;

		elf_addr += TK_A64_SIZE;
		if (insn.op == TK_A64_CALL || insn.op == TK_A64_CALL_BY_REGISTER ||
		    (insn.op == TK_A64_LOAD && tk_a64_moves(&insn, TK_A64_FP)))
			return false;
		if (insn.op == TK_A64_RETURN || insn.op == TK_A64_JUMP_BY_REGISTER ||
		    (insn.op == TK_A64_ADD && insn.reg == TK_A64_FP))
			return true;
		if (insn.op == TK_A64_BRANCH)
			branch = target;
		if (insn.op == TK_A64_JUMP)
			elf_addr = target;
		if (insn.op == TK_A64_TRAP && !branch)
			break;
		if (insn.op == TK_A64_TRAP) {
			elf_addr = branch;
			branch = 0;
		}
	}
	return false;
}

/* ldr xN, [x21, xM]; blr xN */
static bool is_interpreter_return(struct tk_code *code, uint64_t elf_addr)
{
	struct tk_a64_insn load = tk_a64_at(code, elf_addr - UINT64_C(2) * TK_A64_SIZE);
	struct tk_a64_insn call = tk_a64_at(code, elf_addr - TK_A64_SIZE);

	return load.op == TK_A64_LOAD && load.indexed && load.base == DISPATCH_TABLE_REG &&
	       call.op == TK_A64_CALL_BY_REGISTER && call.base == load.reg;
}

const struct tk_v8_arch tk_v8_aarch64 = { frameless_rule, is_interpreter_return };

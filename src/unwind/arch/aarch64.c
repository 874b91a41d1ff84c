#include "unwind/arch/aarch64.h"

#define LONGEST_EDGE 16
#define LONGEST_ENTRY 32

/* From asm-generic/unistd.h. */
enum {
	CALL_EXIT = 93,
	CALL_EXIT_GROUP = 94,
	CALL_SIGRETURN = 139,
	CALL_EXECVE = 221,
	CALL_EXECVEAT = 281,
};

static void entry_rule(struct tk_rule *rule)
{
	*rule = (struct tk_rule){ .cfa_reg = TK_A64_SP, .ra_reg = TK_A64_LR };
}

static void frame_size_rule(int32_t size, bool saves_fp, struct tk_rule *rule)
{
	entry_rule(rule);
	rule->cfa_off = size + 8;
	if (saves_fp)
		tk_rule_add(rule, TK_A64_FP, TK_REG_AT_OFFSET, -16);
	tk_rule_add(rule, TK_A64_LR, TK_REG_AT_OFFSET, -8);
}

static void frame_pointer_rule(struct tk_rule *rule)
{
	frame_size_rule(8, true, rule);
	rule->cfa_reg = TK_A64_FP;
}

/* Go keeps the return address at sp, and the caller's frame pointer below that. A signal handler
 * that makes up a call first pushes the link register, in 16 bytes. */
static void go_rule(int32_t size, enum tk_go_frame frame, struct tk_rule *rule)
{
	/* DW_OP_breg29 0; DW_OP_breg29 8; and DW_OP_breg29 0, DW_OP_deref, DW_OP_plus_uconst 8. */
	static const uint8_t exprs[] = { 2, 0x8d, 0, 2, 0x8d, 8, 5, 0x8d, 0, 6, 0x23, 8 };

	entry_rule(rule);
	if (frame == TK_GO_FRAME_SWITCHED) {
		*rule =
			(struct tk_rule){ exprs, sizeof(exprs), 6, .ra_reg = TK_A64_LR, .cfa_is_expr = true };
		tk_rule_add(rule, TK_A64_FP, TK_REG_AT_EXPR, 0);
		tk_rule_add(rule, TK_A64_LR, TK_REG_AT_EXPR, 3);
		return;
	}
	rule->cfa_off = size;
	if (frame == TK_GO_FRAME_INJECTED) {
		rule->cfa_off += 16;
		rule->ra_reg = TK_A64_PC;
		rule->signal_frame = true;
		tk_rule_add(rule, TK_A64_LR, TK_REG_AT_OFFSET, -16);
		if (!size)
			tk_rule_add(rule, TK_A64_PC, TK_REG_IN_REGISTER, TK_A64_LR);
	}
	if (size) {
		tk_rule_add(rule, TK_A64_FP, TK_REG_AT_OFFSET, -rule->cfa_off - 8);
		tk_rule_add(rule, rule->ra_reg, TK_REG_AT_OFFSET, -rule->cfa_off);
	}
}

static bool is_control(const struct tk_a64_insn *insn)
{
	return insn->op >= TK_A64_JUMP;
}

static bool edge_rule(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule)
{
	struct tk_a64_insn insn = tk_a64_at(code, elf_addr);
	struct tk_a64_insn before = tk_a64_at(code, elf_addr - TK_A64_SIZE);

	entry_rule(rule);
	if (before.op == TK_A64_STORE && before.other == TK_A64_LR && before.step < 0) {
		rule->cfa_off = (int32_t)-before.step;
		return true;
	}
	return insn.op == TK_A64_RETURN ||
	       (insn.op == TK_A64_STORE && insn.other == TK_A64_LR && insn.step < 0);
}

/* Before version 15, clang describes a frame only once it is made, and never its taking down. So a
 * short straight run from the function's start, or to a return, is read instead. */
static bool mend_rule(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
                      struct tk_rule *rule)
{
	bool has_frame = rule->cfa_off || rule->cfa_reg != TK_A64_SP;
	uint64_t at = has_frame ? elf_addr : start_elf_addr;
	uint64_t end = at + (uint64_t)LONGEST_EDGE * TK_A64_SIZE;
	struct tk_a64_insn insn;

	while (insn = tk_a64_at(code, at),
	       at < end && !is_control(&insn) && (has_frame || at < elf_addr))
		at += TK_A64_SIZE;
	if (has_frame)
		return insn.op == TK_A64_RETURN && tk_a64_epilogue_rule(code, elf_addr, false, rule);
	return at == elf_addr &&
	       tk_a64_prologue_rule(code, start_elf_addr, elf_addr, rule) == TK_REACH_YES;
}

static bool makes_call(struct tk_code *code, uint64_t elf_addr, uint32_t number)
{
	return tk_a64_word_at(code, elf_addr) == TK_A64_MOVE_TO_X8(number) &&
	       tk_a64_word_at(code, elf_addr + TK_A64_SIZE) == TK_A64_SVC;
}

/* Here the stack holds a siginfo and a ucontext, with the registers 312 bytes in. */
static bool signal_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                        struct tk_rule *rule)
{
	if (!makes_call(code, elf_addr, CALL_SIGRETURN) &&
	    (is_return || !(makes_call(code, elf_addr - 4, CALL_SIGRETURN) ||
	                    makes_call(code, elf_addr - 8, CALL_SIGRETURN))))
		return false;
	*rule = (struct tk_rule){ .cfa_reg = TK_A64_SP, .ra_reg = TK_A64_PC, .signal_frame = true };
	for (unsigned reg = 0; reg <= TK_A64_PC; reg++)
		tk_rule_add(rule, reg, TK_REG_AT_OFFSET, (int32_t)(312 + 8 * reg));
	return true;
}

static enum tk_effect effect_at(struct tk_code *code, uint64_t elf_addr, size_t *len)
{
	struct tk_a64_insn insn = tk_a64_at(code, elf_addr);

	*len = TK_A64_SIZE;
	if (insn.op == TK_A64_CALL || insn.op == TK_A64_CALL_BY_REGISTER)
		return TK_EFFECT_CALLS;
	/* A return changes no register but the pc, so it unwinds as if it had yet to run. */
	return is_control(&insn) ? TK_EFFECT_JUMPS : TK_EFFECT_GOES_ON;
}

static struct tk_call call_before(struct tk_code *code, uint64_t elf_addr)
{
	struct tk_a64_insn insn = tk_a64_at(code, elf_addr - TK_A64_SIZE);

	if (insn.op == TK_A64_CALL)
		return (struct tk_call){ true, false, elf_addr - TK_A64_SIZE + (uint64_t)insn.offset };
	return (struct tk_call){ insn.op == TK_A64_CALL_BY_REGISTER,
		                     insn.op == TK_A64_CALL_BY_REGISTER };
}

static bool in_program_entry(struct tk_code *code, uint64_t at, uint64_t elf_addr)
{
	for (int i = 0; at < elf_addr && i < LONGEST_ENTRY; i++, at += TK_A64_SIZE) {
		struct tk_a64_insn insn = tk_a64_at(code, at);

		if (is_control(&insn) && insn.op != TK_A64_CALL)
			return false;
	}
	return at == elf_addr;
}

/* After a clone, libc's new thread calls its function and then exits. */
static enum tk_entry entry_at(struct tk_code *code, uint64_t program_entry_elf_addr,
                              uint64_t elf_addr)
{
	enum {
		MOST_BEFORE_CALL = 12
	};
	bool is_shared = false;

	if (program_entry_elf_addr && in_program_entry(code, program_entry_elf_addr, elf_addr))
		return TK_ENTRY_YES;
	for (int i = 0; i <= MOST_BEFORE_CALL; i++, elf_addr += TK_A64_SIZE) {
		if (makes_call(code, elf_addr, CALL_EXIT) && call_before(code, elf_addr).is_by_register)
			return is_shared ? TK_ENTRY_IF_CHILD : TK_ENTRY_YES;
		is_shared |= tk_a64_at(code, elf_addr).op == TK_A64_RETURN;
	}
	return TK_ENTRY_NO;
}

static bool is_clone_child(const struct tk_regs *regs)
{
	return tk_regs_has(regs, 0) && regs->at[0] == 0;
}

static bool is_replacing_memory(const struct tk_regs *regs)
{
	uint64_t number = tk_regs_has(regs, TK_A64_SYSTEM_CALL) ? regs->at[TK_A64_SYSTEM_CALL] : 0;

	return number == CALL_EXIT || number == CALL_EXIT_GROUP || number == CALL_EXECVE ||
	       number == CALL_EXECVEAT;
}

static size_t instruction_size(struct tk_reader bytes)
{
	return bytes.len < TK_A64_SIZE ? 0 : TK_A64_SIZE;
}

const struct tk_arch tk_arch_aarch64 = {
	.name = "aarch64",
	.machine = EM_AARCH64,
	.sp_reg = TK_A64_SP,
	.fp_reg = TK_A64_FP,
	.pc_reg = TK_A64_PC,
	.link_reg = TK_A64_LR,
	.preserved_regs = TK_A64_PRESERVED,
	.go_fp_offset = -8,
	.entry_rule = entry_rule,
	.frame_pointer_rule = frame_pointer_rule,
	.frame_size_rule = frame_size_rule,
	.go_rule = go_rule,
	.edge_rule = edge_rule,
	.mend_rule = mend_rule,
	.signal_rule = signal_rule,
	.epilogue_rule = tk_a64_epilogue_rule,
	.prologue_rule = tk_a64_prologue_rule,
	.dispatch_rule = tk_a64_dispatch_rule,
	.first_call = tk_a64_first_call,
	.effect_at = effect_at,
	.instruction_size = instruction_size,
	.call_before = call_before,
	.entry_at = entry_at,
	.is_clone_child = is_clone_child,
	.may_replace_memory = is_replacing_memory,
};

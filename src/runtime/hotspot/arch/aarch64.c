/* Reading generated machine code, for the moments at which a frame is not as its blob says. */
#include "unwind/arch/aarch64.h"
#include "runtime/hotspot/arch/arch.h"

#define WORD UINT64_C(8)
#define MOST_STEPS 64
#define LONGEST_EXIT 6
#define MOST_MOVED (64 * TK_KIB)

/* The caller's sp is in the first up to JDK 18, and then in the second. */
static const uint8_t caller_sp_regs[] = { 13, 19 };

static bool is_record(const struct tk_a64_insn *insn, enum tk_a64_op op)
{
	return insn->op == op && insn->reg == TK_A64_FP && insn->other == TK_A64_LR &&
	       insn->base == TK_A64_SP;
}

static bool is_move(const struct tk_a64_insn *insn, unsigned to, unsigned from)
{
	return insn->op == TK_A64_ADD && insn->reg == to && insn->base == from;
}

static bool sets_sp(const struct tk_a64_insn *insn)
{
	return insn->reg == TK_A64_SP && !is_move(insn, TK_A64_SP, TK_A64_SP);
}

static void set_shape(struct tk_hotspot_shape *shape, int64_t offset, bool saved_fp)
{
	shape->form = TK_FRAME_BY_SP;
	shape->offset = (uint32_t)offset;
	shape->saved_fp = saved_fp;
}

/* Runs straight on, past branches, and sees what becomes of sp and of the link register. */
static void look_ahead(struct tk_code *code, uint64_t mem_addr, bool is_stub, bool is_return,
                       struct tk_hotspot_shape *shape)
{
	int64_t moved = 0;
	int64_t most = 0;
	bool has_called = is_return;

	for (int i = 0; i < MOST_STEPS; i++, mem_addr += TK_A64_SIZE) {
		struct tk_a64_insn insn = tk_a64_at(code, mem_addr);
		bool is_stubs_first = is_stub && !has_called && !moved;

		if (is_record(&insn, TK_A64_LOAD) && moved + insn.offset >= 0 && is_stub)
			return set_shape(shape, moved + insn.offset + (int64_t)WORD, true);
		if (is_record(&insn, TK_A64_LOAD))
			break;
		if (is_stubs_first && is_move(&insn, TK_A64_FP, TK_A64_SP) && !insn.offset)
			return set_shape(shape, WORD, true);
		if ((is_stubs_first && is_record(&insn, TK_A64_STORE) && insn.step) ||
		    (insn.op == TK_A64_RETURN && !has_called && moved >= 0))
			return set_shape(shape, moved, false);
		if (is_stub && is_move(&insn, TK_A64_SP, TK_A64_FP))
			shape->form = TK_FRAME_BY_FP;
		if (sets_sp(&insn) || insn.op == TK_A64_JUMP || insn.op > TK_A64_CALL_BY_REGISTER ||
		    insn.op == TK_A64_JUMP_BY_REGISTER)
			break;
		has_called |= insn.op == TK_A64_CALL || insn.op == TK_A64_CALL_BY_REGISTER;
		moved += insn.reg == TK_A64_SP ? insn.offset : insn.base == TK_A64_SP ? insn.step : 0;
		most = TK_MAX(most, moved);
	}
	/* As around a call to the JVM's own code, which saves registers below the frame. */
	shape->offset = (uint32_t)most;
}

/* movz, two of movk, and blr */
static uint64_t far_callee(struct tk_code *code, uint64_t mem_addr)
{
	struct tk_a64_insn call = tk_a64_at(code, mem_addr - TK_A64_SIZE);
	uint64_t callee = 0;

	for (uint64_t back = 2; call.op == TK_A64_CALL_BY_REGISTER && back <= 4; back++) {
		struct tk_a64_insn insn = tk_a64_at(code, mem_addr - back * TK_A64_SIZE);

		if (is_move(&insn, call.base, TK_A64_NO_REG))
			return callee | (uint64_t)insn.offset;
		if (insn.op != TK_A64_INSERT || insn.reg != call.base)
			break;
		callee |= (uint64_t)insn.offset << insn.shift;
	}
	return 0;
}

/* A compiled caller needs its own sp, which arguments and variables have moved. */
static void guess_each_sp(struct tk_hotspot_guesses *g, uint64_t pc, uint64_t fp)
{
	tk_hotspot_guess(g, pc, g->here.sp, fp);
	for (size_t i = 0; i < TK_COUNT(caller_sp_regs); i++) {
		if (tk_hotspot_reg(g, caller_sp_regs[i]) - g->here.sp < MOST_MOVED)
			tk_hotspot_guess(g, pc, tk_hotspot_reg(g, caller_sp_regs[i]), fp);
	}
}

static void guess_in_adapter(struct tk_hotspot_guesses *g)
{
	guess_each_sp(g, tk_hotspot_reg(g, TK_A64_LR), g->here.fp);
}

/* It sets the frame pointer last of all but for the caller's sp. One that calls without a frame
 * keeps the return address in a register that the callee preserves. */
static bool guess_in_entry(struct tk_hotspot_guesses *g, struct tk_hotspot_interpreter *interpreter,
                           const struct tk_hotspot_entry *entry)
{
	uint64_t start = entry->start_mem_addr;
	struct tk_a64_insn insn;

	while (insn = tk_a64_at(&interpreter->code, start),
	       start < entry->end_mem_addr && !is_move(&insn, TK_A64_FP, TK_A64_SP))
		start += TK_A64_SIZE;
	if (start < entry->end_mem_addr && (g->is_return || g->here.pc > start + TK_A64_SIZE))
		return false;
	guess_each_sp(g, tk_hotspot_reg(g, TK_A64_LR),
	              g->here.pc > start ? tk_hotspot_word(g, g->here.fp) : g->here.fp);
	for (unsigned reg = TK_A64_FIRST_PRESERVED; start >= entry->end_mem_addr && reg < TK_A64_FP;
	     reg++)
		tk_hotspot_guess(g, tk_hotspot_reg(g, reg), g->here.sp, g->here.fp);
	return true;
}

/* They are: mov sp, x29; ldp x29, x30, [sp], #16; and sp, xN, #-16; ret. */
static void guess_in_exit(struct tk_hotspot_guesses *g, struct tk_hotspot_interpreter *interpreter)
{
	struct tk_hotspot_link link = { tk_hotspot_reg(g, TK_A64_LR), g->here.sp, g->here.fp };

	for (uint64_t i = 0; i < LONGEST_EXIT; i++) {
		struct tk_a64_insn insn = tk_a64_at(&interpreter->code, g->here.pc + i * TK_A64_SIZE);

		if (insn.op == TK_A64_RETURN)
			return tk_hotspot_guess(g, link.pc, link.sp, link.fp);
		if (insn.op >= TK_A64_JUMP || is_move(&insn, TK_A64_SP, TK_A64_FP))
			return;
		if (is_record(&insn, TK_A64_LOAD))
			link = (struct tk_hotspot_link){ tk_hotspot_word(g, link.sp + WORD), link.sp + 2 * WORD,
				                             tk_hotspot_word(g, link.sp) };
		else if (sets_sp(&insn))
			link.sp = tk_hotspot_reg(g, insn.base) & -(2 * WORD);
	}
}

const struct tk_hotspot_arch tk_hotspot_aarch64 = {
	.cpu = &tk_arch_aarch64,
	.method_reg = 12,
	.bytecode_reg = 22,
	.bytecode_slot = -9,
	.bytecode_slot_of_jdk_8 = -7,
	.most_overlap = MOST_MOVED,
	.look_ahead = look_ahead,
	.far_callee = far_callee,
	.guess_in_adapter = guess_in_adapter,
	.guess_in_entry = guess_in_entry,
	.guess_in_exit = guess_in_exit,
};

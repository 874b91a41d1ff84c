/* Reading generated machine code, for the moments at which a frame is not as its blob says. */
#include "unwind/arch/x86_64.h"
#include "runtime/hotspot/arch/arch.h"

#define WORD 8
#define MOST_STEPS 64
#define LONGEST_EXIT 8

enum effect {
	MOVES_SP, /* by a known amount, which may be 0 */
	SETS_SP,
	SETS_FP, /* to sp */
	TAKES_DOWN,
	RETURNS,
	JUMPS,
	STOPS,
};

static enum effect effect_of_move(const struct tk_x86_insn *insn)
{
	uint8_t from = insn->opcode == 0x8b ? insn->base : insn->reg;
	uint8_t to = insn->opcode == 0x8b ? insn->reg : insn->base;

	if (insn->opcode == 0x89 && insn->in_memory)
		return MOVES_SP;
	if (to == TK_X86_RSP)
		return SETS_SP;
	return to == TK_X86_RBP && from == TK_X86_RSP && !insn->in_memory ? SETS_FP : MOVES_SP;
}

static enum effect effect_of(const struct tk_x86_insn *insn, int64_t *moved)
{
	enum {
		ADD = 0,
		JMP = 4,
		SUB = 5,
		PUSH = 6,
		CMP = 7
	};

	switch (insn->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
	case 0x9c:
		*moved -= WORD;
		return MOVES_SP;
	case 0x58 ... 0x5f:
	case 0x8f:
	case 0x9d:
		*moved += WORD;
		return MOVES_SP;
	case 0x81:
	case 0x83:
		if (insn->in_memory || insn->base != TK_X86_RSP || insn->extension == CMP)
			return MOVES_SP;
		*moved += insn->extension == ADD ? insn->immediate : -insn->immediate;
		return insn->extension == ADD || insn->extension == SUB ? MOVES_SP : SETS_SP;
	case 0x89:
	case 0x8b:
		return effect_of_move(insn);
	case 0x8d:
		if (insn->reg != TK_X86_RSP)
			return MOVES_SP;
		*moved += insn->displacement;
		return insn->base == TK_X86_RSP && !insn->indexed ? MOVES_SP : SETS_SP;
	case 0xc9:
		return TAKES_DOWN;
	case 0xc3:
		return RETURNS;
	case 0xe9:
	case 0xeb:
		return JUMPS;
	case 0xff:
		*moved -= insn->extension == PUSH ? WORD : 0;
		return insn->extension == JMP ? JUMPS : MOVES_SP;
	case 0xcc:
	case 0xf4:
		return STOPS;
	default:
		return MOVES_SP;
	}
}

static bool pops_fp(const struct tk_x86_insn *insn)
{
	return insn->opcode == 0x5d && insn->reg == TK_X86_RBP;
}

/* Runs straight on, past branches and calls, and sees what becomes of sp. */
static void look_ahead(struct tk_code *code, uint64_t mem_addr, bool is_stub,
                       __attribute__((unused)) bool is_return, struct tk_hotspot_shape *shape)
{
	struct tk_x86_insn insn;
	int64_t moved = 0;
	bool has_popped_fp = false;

	for (int i = 0;
	     i < MOST_STEPS && tk_x86_decode(tk_code_at(code, mem_addr, TK_X86_LONGEST), &insn); i++) {
		has_popped_fp |= pops_fp(&insn) && moved >= 0;
		enum effect effect = effect_of(&insn, &moved);
		bool enters = effect == SETS_FP && is_stub && moved >= -WORD && moved <= 0;

		if (effect == TAKES_DOWN && is_stub) {
			shape->form = TK_FRAME_BY_FP;
		} else if (moved >= -WORD * enters &&
		           (effect == RETURNS || enters || (effect == JUMPS && has_popped_fp))) {
			shape->form = TK_FRAME_BY_SP;
			shape->offset = (uint32_t)(moved + WORD * enters);
			shape->saved_fp = enters ? !moved : has_popped_fp;
		} else if (effect == JUMPS && moved > 0) {
			/* As after a collector's barrier, which saves registers below the frame. */
			shape->offset = (uint32_t)moved;
		} else if (insn.opcode == 0x8f && moved == WORD) {
			shape->offset = WORD; /* a copy from memory to memory, by a push and a pop */
			return;
		}
		if (effect != MOVES_SP)
			return;
		mem_addr += insn.len;
	}
}

/* mov $CALLEE,%r10; call *%r10 */
static uint64_t far_callee(struct tk_code *code, uint64_t mem_addr)
{
	struct tk_reader far = tk_code_before(code, mem_addr, 13);
	bool is_move = tk_read_u16(&far) == 0xba49;
	uint64_t callee = tk_read_u64(&far);

	return is_move && tk_read_uint(&far, 3) == 0xd2ff41 ? callee : 0;
}

/* The return address is in rax for a while, and the caller's sp is in r13. */
static void guess_while_moving(struct tk_hotspot_guesses *g, uint64_t sp)
{
	uint64_t top = tk_hotspot_word(g, sp);
	uint64_t rax = tk_hotspot_reg(g, TK_X86_RAX);
	uint64_t r13 = tk_hotspot_reg(g, TK_X86_R13);

	tk_hotspot_guess(g, top, r13, g->here.fp);
	tk_hotspot_guess(g, top, sp + WORD, g->here.fp);
	tk_hotspot_guess(g, rax, r13, g->here.fp);
	tk_hotspot_guess(g, rax, sp, g->here.fp);
	if (r13 >= sp)
		tk_hotspot_guess(g, tk_hotspot_word(g, r13), r13 + WORD, g->here.fp);
}

static void guess_in_adapter(struct tk_hotspot_guesses *g)
{
	guess_while_moving(g, g->here.sp);
}

/* The address of the entry's `push %rbp`, or 0 if it makes no frame. */
static uint64_t frame_start(const struct tk_hotspot_interpreter *interpreter,
                            const struct tk_hotspot_entry *entry)
{
	static const char enter[] = "\x55\x48\x8b\xec";
	const uint8_t *start =
		interpreter->code.window.data + (entry->start_mem_addr - interpreter->code.elf_addr);
	const uint8_t *found =
		memmem(start, entry->end_mem_addr - entry->start_mem_addr, enter, strlen(enter));

	return found ? entry->start_mem_addr + (uint64_t)(found - start) : 0;
}

static bool guess_in_entry(struct tk_hotspot_guesses *g, struct tk_hotspot_interpreter *interpreter,
                           const struct tk_hotspot_entry *entry)
{
	uint64_t start = frame_start(interpreter, entry);
	struct tk_hotspot_link here = g->here;

	if (start && (g->is_return || (here.pc > start + 1 &&
	                               here.fp - here.sp >= (uint64_t)-TK_HOTSPOT_METHOD_SLOT * WORD)))
		return false;
	if (start && here.pc > start) {
		uint64_t record = here.pc == start + 1 ? here.sp : here.fp;

		tk_hotspot_guess(g, tk_hotspot_word(g, record + WORD),
		                 here.pc > start + 1 && here.sp < here.fp
		                     ? tk_hotspot_word(g, here.fp - WORD)
		                     : tk_hotspot_reg(g, TK_X86_R13),
		                 tk_hotspot_word(g, record));
		return true;
	}
	/* One without a frame can keep a few words there while it calls a stub. */
	for (uint64_t words = 0; words <= (start ? 0 : 5); words++)
		guess_while_moving(g, here.sp + words * WORD);
	return true;
}

/* They are: pop %A; mov %B,%rsp; jmp *%A, with a test about continuations among them. */
static void guess_in_exit(struct tk_hotspot_guesses *g, struct tk_hotspot_interpreter *interpreter)
{
	uint64_t mem_addr = g->here.pc;
	uint8_t popped = TK_X86_NO_REG;
	uint8_t sp_reg = TK_X86_RSP;
	struct tk_x86_insn insn;
	int64_t moved = 0;

	for (int i = 0; i < LONGEST_EXIT &&
	                tk_x86_decode(tk_code_at(&interpreter->code, mem_addr, TK_X86_LONGEST), &insn);
	     i++) {
		enum effect effect = effect_of(&insn, &moved);

		if (effect == JUMPS && insn.opcode == 0xff && !insn.in_memory &&
		    moved == (popped == insn.base ? WORD : 0))
			tk_hotspot_guess(g,
			                 moved ? tk_hotspot_word(g, g->here.sp) : tk_hotspot_reg(g, insn.base),
			                 tk_hotspot_reg(g, sp_reg), g->here.fp);
		if (effect == SETS_SP && insn.opcode == 0x8b && !insn.in_memory)
			sp_reg = insn.base;
		else if (effect != MOVES_SP || insn.opcode == 0xe8 ||
		         (insn.opcode == 0xff && insn.extension == 2))
			return;
		if (insn.opcode >= 0x58 && insn.opcode <= 0x5f)
			popped = insn.reg;
		mem_addr += insn.len;
	}
}

/* JDK 8 has no slot for the class before that of the bytecode. */
const struct tk_hotspot_arch tk_hotspot_x86_64 = {
	.cpu = &tk_arch_x86_64,
	.method_reg = TK_X86_RBX,
	.bytecode_reg = TK_X86_R13,
	.bytecode_slot = -8,
	.bytecode_slot_of_jdk_8 = -7,
	.look_ahead = look_ahead,
	.far_callee = far_callee,
	.guess_in_adapter = guess_in_adapter,
	.guess_in_entry = guess_in_entry,
	.guess_in_exit = guess_in_exit,
};

/* Reading generated machine code, for the moments at which a frame is not as its blob says. */
#include "runtime/hotspot/arch/x86_64.h"

#define WORD 8
#define LOOK_BACK 16
#define LOOK_AHEAD 496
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
                       struct tk_hotspot_shape *shape)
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

static void replay_prologue(struct tk_code *code, uint64_t start_mem_addr, uint64_t mem_addr,
                            struct tk_hotspot_shape *shape)
{
	struct tk_rule rule;

	if (mem_addr <= start_mem_addr) {
		shape->form = TK_FRAME_BY_SP;
	} else if (tk_x86_prologue_rule(code, start_mem_addr, mem_addr, &rule) == TK_REACH_YES) {
		shape->form = rule.cfa_reg == TK_X86_RSP ? TK_FRAME_BY_SP : TK_FRAME_BY_FP;
		shape->offset = (uint32_t)rule.cfa_off - WORD;
		shape->saved_fp = tk_rule_for(&rule, TK_X86_RBP);
	}
}

static void find_call(struct tk_code *code, uint64_t mem_addr, struct tk_hotspot_shape *shape)
{
	struct tk_call call = tk_arch_x86_64.call_before(code, mem_addr);
	struct tk_reader far = tk_code_before(code, mem_addr, 13);

	shape->follows_call = call.found;
	shape->callee_mem_addr = call.target_elf_addr;
	/* mov $CALLEE,%r10; call *%r10 */
	if (tk_read_u16(&far) == 0xba49) {
		uint64_t callee = tk_read_u64(&far);

		if (tk_read_uint(&far, 3) == 0xd2ff41)
			shape->callee_mem_addr = callee;
	}
}

struct tk_hotspot_shape tk_hotspot_study_code(const struct tk_hotspot_vm *vm,
                                              const struct tk_hotspot_blob *blob, uint64_t mem_addr,
                                              bool is_return)
{
	uint8_t bytes[LOOK_BACK + LOOK_AHEAD];
	bool is_in_prologue = !is_return && blob->method_mem_addr && mem_addr < blob->framed_mem_addr;
	struct tk_code code = { .elf_addr =
		                        (is_in_prologue ? blob->entry_mem_addr : mem_addr) - LOOK_BACK };
	struct tk_hotspot_shape shape = { 0 };

	code.window =
		(struct tk_buffer){ bytes, tk_jvm_copy(vm, code.elf_addr, bytes, sizeof(bytes)).len };
	if (is_return)
		find_call(&code, mem_addr, &shape);
	if (is_in_prologue)
		replay_prologue(&code, blob->entry_mem_addr, mem_addr, &shape);
	else
		look_ahead(&code, mem_addr, !blob->method_mem_addr, &shape);
	return shape;
}

/* They are: pop %A; mov %B,%rsp; jmp *%A, with a test about continuations among them. */
bool tk_hotspot_is_leaving(struct tk_hotspot_interpreter *interpreter, uint64_t mem_addr,
                           struct tk_hotspot_exit *exit)
{
	uint8_t popped = TK_X86_NO_REG;
	struct tk_x86_insn insn;
	int64_t moved = 0;

	*exit = (struct tk_hotspot_exit){ .sp_reg = TK_X86_RSP };
	for (int i = 0; i < LONGEST_EXIT &&
	                tk_x86_decode(tk_code_at(&interpreter->code, mem_addr, TK_X86_LONGEST), &insn);
	     i++) {
		enum effect effect = effect_of(&insn, &moved);

		if (effect == JUMPS && insn.opcode == 0xff && !insn.in_memory) {
			exit->pc_reg = popped == insn.base ? TK_X86_NO_REG : insn.base;
			return moved == WORD * (popped == insn.base);
		}
		if (effect == SETS_SP && insn.opcode == 0x8b && !insn.in_memory)
			exit->sp_reg = insn.base;
		else if (effect != MOVES_SP || insn.opcode == 0xe8 ||
		         (insn.opcode == 0xff && insn.extension == 2))
			return false;
		if (insn.opcode >= 0x58 && insn.opcode <= 0x5f)
			popped = insn.reg;
		mem_addr += insn.len;
	}
	return false;
}

uint64_t tk_hotspot_frame_start(const struct tk_hotspot_interpreter *interpreter,
                                const struct tk_hotspot_entry *entry)
{
	static const char enter[] = "\x55\x48\x8b\xec";
	const uint8_t *start =
		interpreter->code.window.data + (entry->start_mem_addr - interpreter->code.elf_addr);
	const uint8_t *found =
		memmem(start, entry->end_mem_addr - entry->start_mem_addr, enter, strlen(enter));

	return found ? entry->start_mem_addr + (uint64_t)(found - start) : 0;
}

#include "runtime/v8/arch/arch.h"

#include "unwind/arch/x86_64.h"

#define MOST_STEPS 300
#define MOST_PUSHED 256

enum verdict {
	GOES_ON,
	HAS_FRAME,
	HAS_NO_FRAME,
	MAKES_FRAME,
	HAS_PUSHED_FRAME_POINTER,
	IS_DEAD_END,
};

struct path {
	uint64_t elf_addr;
	int64_t sp; /* from where it began */
};

static enum verdict after_move(const struct tk_x86_insn *insn)
{
	uint8_t to = insn->opcode == 0x89 ? insn->base : insn->reg;
	uint8_t from = insn->opcode == 0x89 ? insn->reg : insn->base;

	/* A tail call loads its caller's frame pointer, and only then drops the frame. */
	if (insn->opcode == 0x8b && insn->in_memory && to == TK_X86_RBP)
		return HAS_FRAME;
	if (insn->in_memory || !insn->wide)
		return GOES_ON;
	if (to == TK_X86_RBP && from == TK_X86_RSP)
		return MAKES_FRAME;
	return to == TK_X86_RSP ? HAS_FRAME : GOES_ON;
}

static enum verdict run(const struct tk_x86_insn *insn, struct path *path, struct path *branch)
{
	enum {
		ADD = 0,
		CALL = 2,
		JUMP = 4,
		SUB = 5,
		PUSH = 6
	};

	path->elf_addr += insn->len;
	switch (insn->opcode) {
	case 0x50 ... 0x57:
	case 0x68:
	case 0x6a:
		path->sp -= 8;
		return GOES_ON;
	case 0x58 ... 0x5f:
	case 0x8f:
		if (insn->opcode == 0x5d && insn->reg == TK_X86_RBP)
			return HAS_PUSHED_FRAME_POINTER;
		path->sp += 8;
		return GOES_ON;
	case 0x81:
	case 0x83:
		if (!insn->in_memory && insn->base == TK_X86_RSP && insn->extension % SUB == ADD)
			path->sp += insn->extension == ADD ? insn->immediate : -insn->immediate;
		return GOES_ON;
	case 0x89:
	case 0x8b:
		return after_move(insn);
	case 0xc9: /* leave, call */
	case 0xe8:
		return HAS_FRAME;
	case 0xc2:
	case 0xc3:
		return HAS_NO_FRAME;
	case 0xcc:
	case TK_X86_0F(0x0b):
		return IS_DEAD_END;
	case 0xe9:
	case 0xeb:
		path->elf_addr += (uint64_t)insn->immediate;
		return GOES_ON;
	case 0x70 ... 0x7f:
	case TK_X86_0F(0x80)... TK_X86_0F(0x8f):
		*branch = (struct path){ path->elf_addr + (uint64_t)insn->immediate, path->sp };
		return GOES_ON;
	case 0xff:
		path->sp -= insn->extension == PUSH ? 8 : 0;
		return insn->extension == CALL   ? HAS_FRAME
		       : insn->extension == JUMP ? HAS_NO_FRAME
		                                 : GOES_ON;
	default:
		return GOES_ON;
	}
}

/* Code that calls has a frame, and code that sets one up or returns has none. */
static bool frameless_rule(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule)
{
	struct path path = { elf_addr };
	struct path branch = { 0 };
	enum verdict verdict = GOES_ON;
	struct tk_x86_insn insn;

	for (int steps = 0; verdict == GOES_ON && steps < MOST_STEPS; steps++) {
		verdict = tk_x86_decode(tk_code_at(code, path.elf_addr, TK_X86_LONGEST), &insn)
		              ? run(&insn, &path, &branch)
		              : IS_DEAD_END;
		if (verdict == IS_DEAD_END && branch.elf_addr) {
			path = branch;
			branch.elf_addr = 0;
			verdict = GOES_ON;
		}
	}
	/* The push of the frame pointer is the instruction before that. */
	if (verdict == MAKES_FRAME) {
		bool has_begun = path.elf_addr - insn.len == elf_addr;

		verdict = has_begun ? HAS_PUSHED_FRAME_POINTER : HAS_NO_FRAME;
		path.sp += has_begun ? 0 : 8;
	}
	bool has_pushed = verdict == HAS_PUSHED_FRAME_POINTER;
	if ((verdict != HAS_NO_FRAME && !has_pushed) || path.sp < 0 || path.sp > MOST_PUSHED)
		return false;
	tk_arch_x86_64.frame_size_rule((int32_t)path.sp + (has_pushed ? 8 : 0), has_pushed, rule);
	return true;
}

/* mov rcx, [r15 + 8 * r10]; call rcx */
static bool is_interpreter_return(struct tk_code *code, uint64_t elf_addr)
{
	static const uint8_t call[] = { 0x4b, 0x8b, 0x0c, 0xd7, 0xff, 0xd1 };
	struct tk_reader bytes = tk_code_at(code, elf_addr - sizeof(call), sizeof(call));

	return bytes.len == sizeof(call) && memcmp(bytes.data, call, sizeof(call)) == 0;
}

const struct tk_v8_arch tk_v8_x86_64 = { frameless_rule, is_interpreter_return };

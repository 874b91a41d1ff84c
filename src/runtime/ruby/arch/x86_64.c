#include "unwind/arch/x86_64.h"
#include "runtime/ruby/arch/arch.h"

#define MAX_INSTRUCTIONS 48
#define WORD 8

/* The operations that an instruction's `extension` chooses. */
enum {
	CALL = 2,
	AND = 4,
	JMP = 4,
	SHR = 5,
};

/* Enough of a CPU for a getter. */
struct machine {
	const struct tk_remote *remote;
	uint64_t return_mem_addr; /* of the one call that may be open */
	uint64_t regs[TK_X86_NO_REG];
	struct tk_getter *getter;
	enum tk_getter_result result;
	bool has_stopped;
};

static void stop(struct machine *m, enum tk_getter_result result)
{
	m->result = result;
	m->has_stopped = true;
}

static bool works_on(const struct tk_x86_insn *insn, enum tk_x86_reg reg)
{
	return !insn->in_memory && insn->base == reg;
}

/* The making and unmaking of a frame, a test for null that is not taken, and a mask. */
static bool is_irrelevant(const struct tk_x86_insn *insn)
{
	switch (insn->opcode) {
	case TK_X86_0F(0x1e): /* endbr64 */
	case TK_X86_0F(0x84): /* je */
	case 0x74:
		return true;
	case 0x55: /* push */
	case 0x5d: /* pop */
		return insn->reg == TK_X86_RBP;
	case 0x89: /* mov */
		return insn->reg == TK_X86_RSP && works_on(insn, TK_X86_RBP);
	case 0x85: /* test */
		return !insn->in_memory;
	case 0x83: /* and, or an add or sub for the frame */
		return works_on(insn, TK_X86_RSP) ||
		       (works_on(insn, TK_X86_RAX) && insn->extension == AND && insn->immediate == 1);
	case 0x24: /* and */
		return insn->immediate == 1;
	case 0x31:            /* xor */
	case TK_X86_0F(0xb6): /* movzx */
	case TK_X86_0F(0xb7):
		return insn->reg == TK_X86_RAX && works_on(insn, TK_X86_RAX);
	default:
		return false;
	}
}

static uint64_t address_in(const struct machine *m, const struct tk_x86_insn *insn)
{
	return m->regs[insn->base] + (uint64_t)insn->displacement;
}

static void run_load(struct machine *m, const struct tk_x86_insn *insn)
{
	bool is_lea = insn->opcode == 0x8d;
	bool is_load =
		insn->opcode == 0x8b || insn->opcode == TK_X86_0F(0xb6) || insn->opcode == TK_X86_0F(0xb7);

	if (!(is_lea || is_load) || !insn->in_memory || insn->indexed || insn->base == TK_X86_RSP ||
	    insn->base == TK_X86_NO_REG) {
		stop(m, TK_GETTER_OBSCURE);
		return;
	}
	uint64_t mem_addr = address_in(m, insn);
	if (is_lea)
		m->regs[insn->reg] = mem_addr;
	else if (tk_remote_read(m->remote, mem_addr, &m->regs[insn->reg], WORD))
		*m->getter = (struct tk_getter){ mem_addr };
	else
		stop(m, TK_GETTER_TOO_EARLY);
}

/* A call or a jump, straight or through the GOT. */
static bool run_branch(struct machine *m, const struct tk_x86_insn *insn)
{
	bool is_indirect = insn->opcode == 0xff && insn->base == TK_X86_RIP;
	bool is_call = is_indirect ? insn->extension == CALL : insn->opcode == 0xe8;
	bool is_jump = is_indirect ? insn->extension == JMP : insn->opcode == 0xe9;
	uint64_t *pc = &m->regs[TK_X86_RIP];

	if (!is_call && !is_jump)
		return false;
	if (is_call && m->return_mem_addr)
		stop(m, TK_GETTER_OBSCURE);
	if (is_call)
		m->return_mem_addr = *pc;
	*pc = is_indirect ? tk_remote_word(m->remote, address_in(m, insn))
	                  : *pc + (uint64_t)insn->immediate;
	return true;
}

static void run(struct machine *m, const struct tk_x86_insn *insn)
{
	bool is_shift = (insn->opcode == 0xc0 || insn->opcode == 0xc1) && insn->extension == SHR;

	m->regs[TK_X86_RIP] += insn->len;
	if (insn->opcode == 0xc3) {
		m->regs[TK_X86_RIP] = m->return_mem_addr;
		if (!m->return_mem_addr)
			stop(m, m->getter->mem_addr ? TK_GETTER_FOUND : TK_GETTER_OBSCURE);
		m->return_mem_addr = 0;
	} else if (is_shift && works_on(insn, TK_X86_RAX)) {
		m->getter->shift = (uint8_t)insn->immediate % 32;
	} else if (!run_branch(m, insn) && !is_irrelevant(insn)) {
		run_load(m, insn);
	}
}

static void run_instruction(struct machine *m)
{
	uint8_t bytes[TK_X86_LONGEST];
	struct tk_x86_insn insn;

	if (!tk_remote_read(m->remote, m->regs[TK_X86_RIP], bytes, sizeof(bytes)))
		stop(m, TK_GETTER_TOO_EARLY);
	else if (!tk_x86_decode(tk_reader_of(bytes, sizeof(bytes)), &insn))
		stop(m, TK_GETTER_OBSCURE);
	else
		run(m, &insn);
}

static enum tk_getter_result read_getter(const struct tk_remote *remote, uint64_t mem_addr,
                                         struct tk_getter *getter)
{
	struct machine m = { remote, .regs[TK_X86_RIP] = mem_addr, .getter = getter,
		                 .result = TK_GETTER_OBSCURE };

	*getter = (struct tk_getter){ 0 };
	for (int i = 0; i < MAX_INSTRUCTIONS && !m.has_stopped; i++)
		run_instruction(&m);
	if (m.result != TK_GETTER_FOUND)
		*getter = (struct tk_getter){ 0 };
	return m.result;
}

/* See coroutine/amd64/Context.S. */
static void coroutine_regs(const struct tk_remote *remote, uint64_t mem_addr, struct tk_regs *regs)
{
	static const uint8_t saved[] = { TK_X86_R15, TK_X86_R14, TK_X86_R13,
		                             TK_X86_R12, TK_X86_RBX, TK_X86_RBP };
	uint64_t sp = tk_remote_word(remote, mem_addr);
	uint64_t words[TK_COUNT(saved) + 1];

	if (!tk_remote_read(remote, sp, words, sizeof(words)))
		return;
	for (size_t i = 0; i < TK_COUNT(saved); i++)
		tk_regs_set(regs, saved[i], words[i]);
	tk_regs_set(regs, TK_X86_RSP, sp + sizeof(words));
	regs->pc = words[TK_COUNT(saved)];
}

const struct tk_ruby_arch tk_ruby_x86_64 = { TK_X86_R13, UINT64_C(3) << TK_X86_R14, read_getter,
	                                         coroutine_regs };

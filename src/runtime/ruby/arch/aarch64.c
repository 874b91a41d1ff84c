#include "unwind/arch/aarch64.h"
#include "runtime/ruby/arch/arch.h"

#define MAX_INSTRUCTIONS 48

/* Enough of a CPU for a getter. */
struct machine {
	const struct tk_remote *remote;
	uint64_t regs[TK_A64_NO_REG + 1];
	uint64_t return_mem_addr; /* of the one call that may be open */
	struct tk_getter *getter;
};

/* The making and unmaking of a frame, and a test for null that is not taken. */
static bool is_irrelevant(const struct tk_a64_insn *insn)
{
	return insn->op == TK_A64_HINT || insn->op == TK_A64_BRANCH || insn->base == TK_A64_SP;
}

/* False once there is a result. */
static bool run(struct machine *m, const struct tk_a64_insn *insn, enum tk_getter_result *result)
{
	uint64_t *pc = &m->regs[TK_A64_PC];
	uint64_t here = *pc;
	uint64_t operand = m->regs[insn->base] + (uint64_t)insn->offset;
	uint64_t value = operand;

	*pc += TK_A64_SIZE;
	if (is_irrelevant(insn))
		return true;
	switch (insn->op) {
	case TK_A64_PAGE:
		value = tk_a64_page(insn, here);
		break;
	case TK_A64_ADD:
		break;
	case TK_A64_MASK:
		m->getter->shift += insn->shift;
		break;
	case TK_A64_LOAD:
		*m->getter = (struct tk_getter){ operand };
		if (tk_remote_read(m->remote, operand, &value, sizeof(value)))
			break;
		*result = TK_GETTER_TOO_EARLY;
		return false;
	case TK_A64_CALL:
		if (m->return_mem_addr)
			return false;
		m->return_mem_addr = *pc;
		/* fall through */
	case TK_A64_JUMP:
		*pc = here + (uint64_t)insn->offset;
		return true;
	case TK_A64_JUMP_BY_REGISTER:
		*pc = operand;
		return true;
	case TK_A64_RETURN:
		if (!m->return_mem_addr && m->getter->mem_addr)
			*result = TK_GETTER_FOUND;
		*pc = m->return_mem_addr;
		m->return_mem_addr = 0;
		return *pc;
	default:
		return false;
	}
	m->regs[insn->reg] = insn->reg < TK_A64_PC ? value : 0;
	return true;
}

static enum tk_getter_result read_getter(const struct tk_remote *remote, uint64_t mem_addr,
                                         struct tk_getter *getter)
{
	struct machine m = { remote, .regs[TK_A64_PC] = mem_addr, .getter = getter };
	enum tk_getter_result result = TK_GETTER_OBSCURE;
	struct tk_a64_insn insn;
	int steps = 0;

	*getter = (struct tk_getter){ 0 };
	do {
		uint32_t word;

		if (!tk_remote_read(remote, m.regs[TK_A64_PC], &word, sizeof(word)))
			result = TK_GETTER_TOO_EARLY;
		insn = tk_a64_decode(word);
	} while (run(&m, &insn, &result) && ++steps < MAX_INSTRUCTIONS);
	getter->shift %= 32;
	if (result != TK_GETTER_FOUND)
		*getter = (struct tk_getter){ 0 };
	return result;
}

/* See coroutine/arm64/Context.S. Eight vector registers come first. */
static void coroutine_regs(const struct tk_remote *remote, uint64_t mem_addr, struct tk_regs *regs)
{
	uint64_t sp = tk_remote_word(remote, mem_addr);
	uint64_t words[20];

	if (!tk_remote_read(remote, sp, words, sizeof(words)))
		return;
	for (unsigned reg = TK_A64_FIRST_PRESERVED; reg <= TK_A64_FP; reg++)
		tk_regs_set(regs, reg, words[8 + reg - TK_A64_FIRST_PRESERVED]);
	tk_regs_set(regs, TK_A64_SP, sp + sizeof(words));
	regs->pc = words[TK_COUNT(words) - 1];
}

/* The compilers use x19 to x21. */
const struct tk_ruby_arch tk_ruby_aarch64 = { 19, UINT64_C(0x7f) << 22, read_getter,
	                                          coroutine_regs };

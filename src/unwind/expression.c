/* The part of DWARF's stack machine (DWARF 5, section 2.5) that call frame information may use. */
#include "base/reader.h"
#include "base/util.h"
#include "unwind/step.h"

#define MAX_STEPS 1000

enum op {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08,
	OP_CONST8S = 0x0f,
	OP_CONSTU = 0x10,
	OP_CONSTS = 0x11,
	OP_DUP = 0x12,
	OP_DROP = 0x13,
	OP_OVER = 0x14,
	OP_PICK = 0x15,
	OP_SWAP = 0x16,
	OP_ROT = 0x17,
	OP_ABS = 0x19,
	OP_AND = 0x1a,
	OP_DIV = 0x1b,
	OP_MINUS = 0x1c,
	OP_MOD = 0x1d,
	OP_MUL = 0x1e,
	OP_NEG = 0x1f,
	OP_NOT = 0x20,
	OP_OR = 0x21,
	OP_PLUS = 0x22,
	OP_PLUS_UCONST = 0x23,
	OP_SHL = 0x24,
	OP_SHR = 0x25,
	OP_SHRA = 0x26,
	OP_XOR = 0x27,
	OP_BRA = 0x28,
	OP_EQ = 0x29,
	OP_GE = 0x2a,
	OP_GT = 0x2b,
	OP_LE = 0x2c,
	OP_LT = 0x2d,
	OP_NE = 0x2e,
	OP_SKIP = 0x2f,
	OP_LIT0 = 0x30,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
	OP_BREGX = 0x92,
	OP_DEREF_SIZE = 0x94,
	OP_NOP = 0x96,
};

struct machine {
	struct tk_reader code;
	const struct tk_regs *regs;
	const struct tk_memory *memory;
	uint64_t stack[32];
	size_t depth;
	enum tk_stop stop; /* the first failure */
};

static uint64_t fail(struct machine *m, enum tk_stop stop)
{
	if (!m->stop)
		m->stop = stop;
	return 0;
}

static void push(struct machine *m, uint64_t value)
{
	if (m->depth < TK_COUNT(m->stack))
		m->stack[m->depth++] = value;
	else
		fail(m, TK_STOP_NO_RULE);
}

static uint64_t pop(struct machine *m)
{
	return m->depth ? m->stack[--m->depth] : fail(m, TK_STOP_NO_RULE);
}

static void pick(struct machine *m, size_t index)
{
	push(m, index < m->depth ? m->stack[m->depth - 1 - index] : fail(m, TK_STOP_NO_RULE));
}

/* Moves the top entry to below the `count` that follow it. */
static void bury(struct machine *m, size_t count)
{
	if (m->depth <= count) {
		fail(m, TK_STOP_NO_RULE);
		return;
	}
	uint64_t *place = &m->stack[m->depth - 1 - count];
	uint64_t top = place[count];
	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
}

static void dereference(struct machine *m, size_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value) || !tk_memory_read(m->memory, pop(m), size, &value))
		fail(m, TK_STOP_NOT_COPIED);
	push(m, value);
}

static void push_register(struct machine *m, uint64_t reg)
{
	uint64_t offset = (uint64_t)tk_read_sleb(&m->code);

	push(m, tk_regs_has(m->regs, reg) ? m->regs->at[reg] + offset : fail(m, TK_STOP_NO_REGISTER));
}

static void push_constant(struct machine *m, uint8_t op)
{
	size_t size = (size_t)1 << (op - OP_CONST1U) / 2;

	push(m, op & 1 ? (uint64_t)tk_read_int(&m->code, size) : tk_read_uint(&m->code, size));
}

static void jump_if(struct machine *m, bool taken)
{
	uint64_t distance = (uint64_t)tk_read_int(&m->code, 2);

	if (taken && !m->code.bad)
		m->code = tk_reader_at(&m->code, m->code.pos + distance);
}

static uint64_t combine(struct machine *m, uint8_t op)
{
	uint64_t b = pop(m);
	uint64_t a = pop(m);

	switch (op) {
	case OP_AND:
		return a & b;
	case OP_OR:
		return a | b;
	case OP_XOR:
		return a ^ b;
	case OP_PLUS:
		return a + b;
	case OP_MINUS:
		return a - b;
	case OP_MUL:
		return a * b;
	case OP_DIV:
		if (b == UINT64_MAX)
			return -a;
		return b ? (uint64_t)((int64_t)a / (int64_t)b) : fail(m, TK_STOP_NO_RULE);
	case OP_MOD:
		return b ? a % b : fail(m, TK_STOP_NO_RULE);
	case OP_SHL:
		return b < 64 ? a << b : 0;
	case OP_SHR:
		return b < 64 ? a >> b : 0;
	case OP_SHRA:
		return (uint64_t)((int64_t)a >> TK_MIN(b, 63));
	case OP_EQ:
		return a == b;
	case OP_NE:
		return a != b;
	case OP_GE:
		return (int64_t)a >= (int64_t)b;
	case OP_GT:
		return (int64_t)a > (int64_t)b;
	case OP_LE:
		return (int64_t)a <= (int64_t)b;
	case OP_LT:
		return (int64_t)a < (int64_t)b;
	default:
		return fail(m, TK_STOP_NO_RULE);
	}
}

static uint64_t absolute(uint64_t value)
{
	return (int64_t)value < 0 ? -value : value;
}

static void execute(struct machine *m, uint8_t op)
{
	switch (op) {
	case OP_LIT0 ... OP_LIT31:
		return push(m, op - OP_LIT0);
	case OP_CONST1U ... OP_CONST8S:
		return push_constant(m, op);
	case OP_CONSTU:
		return push(m, tk_read_uleb(&m->code));
	case OP_CONSTS:
		return push(m, (uint64_t)tk_read_sleb(&m->code));
	case OP_BREG0 ... OP_BREG31:
		return push_register(m, op - OP_BREG0);
	case OP_BREGX:
		return push_register(m, tk_read_uleb(&m->code));
	case OP_DEREF:
		return dereference(m, sizeof(uint64_t));
	case OP_DEREF_SIZE:
		return dereference(m, tk_read_u8(&m->code));
	case OP_DUP:
		return pick(m, 0);
	case OP_OVER:
		return pick(m, 1);
	case OP_PICK:
		return pick(m, tk_read_u8(&m->code));
	case OP_DROP:
		return (void)pop(m);
	case OP_SWAP:
		return bury(m, 1);
	case OP_ROT:
		return bury(m, 2);
	case OP_ABS:
		return push(m, absolute(pop(m)));
	case OP_NEG:
		return push(m, -pop(m));
	case OP_NOT:
		return push(m, ~pop(m));
	case OP_PLUS_UCONST:
		return push(m, pop(m) + tk_read_uleb(&m->code));
	case OP_BRA:
		return jump_if(m, pop(m));
	case OP_SKIP:
		return jump_if(m, true);
	case OP_NOP:
		return;
	default:
		return push(m, combine(m, op));
	}
}

enum tk_stop tk_evaluate(const struct tk_rule *rule, int32_t offset, const struct tk_regs *regs,
                         const struct tk_memory *memory, const uint64_t *pushed, uint64_t *value)
{
	struct tk_reader all = tk_reader_of(rule->exprs, rule->exprs_len);
	struct tk_reader at = tk_reader_at(&all, (uint32_t)offset);
	struct machine m = { tk_read_slice(&at, tk_read_uleb(&at)), regs, .memory = memory };

	if (pushed)
		push(&m, *pushed);
	for (int steps = 0; tk_reader_left(&m.code) && !m.stop; steps++) {
		if (steps == MAX_STEPS)
			return TK_STOP_NO_RULE;
		execute(&m, tk_read_u8(&m.code));
	}
	*value = pop(&m);
	return m.code.bad ? TK_STOP_NO_RULE : m.stop;
}

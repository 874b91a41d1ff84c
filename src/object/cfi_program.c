/* Running an entry's instructions (DWARF 5, section 6.4.2) to get the rule at one address. */
#include "object/cfi.h"

#define MAX_REMEMBERED 16

enum instruction {
	CFA_NOP = 0x00,
	CFA_SET_LOC = 0x01,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_EXTENDED_SF = 0x11,
	CFA_DEF_CFA_SF = 0x12,
	CFA_DEF_CFA_OFFSET_SF = 0x13,
	CFA_VAL_OFFSET = 0x14,
	CFA_VAL_OFFSET_SF = 0x15,
	CFA_VAL_EXPRESSION = 0x16,
	CFA_GNU_WINDOW_SAVE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
	/* These three carry an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

struct row {
	uint64_t cfa_reg;
	int32_t cfa_off;
	int32_t cfa_expr; /* 0 if there is none */
	struct tk_reg_rule regs[TK_MAX_REGS];
};

struct machine {
	const struct tk_cfi *cfi;
	const struct tk_fde *fde;
	struct tk_reader code;
	uint64_t elf_addr;
	struct row row;
	struct row initial;
	size_t depth;
	struct row *remembered;
};

static int32_t narrow(struct machine *m, uint64_t value)
{
	if ((int64_t)value != (int32_t)value)
		tk_reader_spoil(&m->code);
	return (int32_t)value;
}

static int32_t read_factored(struct machine *m, bool is_signed)
{
	uint64_t value = is_signed ? (uint64_t)tk_read_sleb(&m->code) : tk_read_uleb(&m->code);

	return narrow(m, value * (uint64_t)m->fde->data_align);
}

static int32_t read_expression(struct machine *m)
{
	int32_t offset = narrow(m, m->code.pos);

	tk_reader_skip(&m->code, tk_read_uleb(&m->code));
	return offset;
}

static struct tk_reg_rule recovery(enum tk_recovery how, int32_t value)
{
	return (struct tk_reg_rule){ .how = (uint16_t)how, .value = value };
}

static void run_register_instruction(struct machine *m, uint8_t op, uint64_t reg)
{
	struct tk_reg_rule rule = { 0 };

	switch (op) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		rule = recovery(TK_REG_AT_OFFSET, read_factored(m, op == CFA_OFFSET_EXTENDED_SF));
		break;
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		rule = recovery(TK_REG_AT_OFFSET, narrow(m, -(uint64_t)read_factored(m, false)));
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		rule = recovery(TK_REG_IS_OFFSET, read_factored(m, op == CFA_VAL_OFFSET_SF));
		break;
	case CFA_RESTORE_EXTENDED:
		if (reg < TK_MAX_REGS)
			rule = m->initial.regs[reg];
		break;
	case CFA_UNDEFINED:
		rule = recovery(TK_REG_UNDEFINED, 0);
		break;
	case CFA_SAME_VALUE:
		break;
	case CFA_REGISTER:
		rule = recovery(TK_REG_IN_REGISTER, narrow(m, tk_read_uleb(&m->code)));
		break;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		rule = recovery(op == CFA_EXPRESSION ? TK_REG_AT_EXPR : TK_REG_IS_EXPR, read_expression(m));
		break;
	default:
		tk_reader_spoil(&m->code);
	}
	if (reg < TK_MAX_REGS)
		m->row.regs[reg] = rule;
}

static void run_cfa_instruction(struct machine *m, uint8_t op)
{
	if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_SF || op == CFA_DEF_CFA_REGISTER) {
		m->row.cfa_reg = tk_read_uleb(&m->code);
		m->row.cfa_expr = 0;
	}
	if (op == CFA_DEF_CFA || op == CFA_DEF_CFA_OFFSET)
		m->row.cfa_off = narrow(m, tk_read_uleb(&m->code));
	else if (op == CFA_DEF_CFA_SF || op == CFA_DEF_CFA_OFFSET_SF)
		m->row.cfa_off = read_factored(m, true);
	else if (op == CFA_DEF_CFA_EXPRESSION)
		m->row.cfa_expr = read_expression(m);
}

static void run_state_instruction(struct machine *m, bool remember)
{
	if (m->depth == (remember ? MAX_REMEMBERED : 0))
		tk_reader_spoil(&m->code);
	else if (remember)
		m->remembered[m->depth++] = m->row;
	else
		m->row = m->remembered[--m->depth];
}

static void run_instruction(struct machine *m)
{
	uint8_t op = tk_read_u8(&m->code);
	uint8_t operand = op & 0x3f;

	switch (op >= CFA_ADVANCE_LOC ? op & 0xc0 : op) {
	case CFA_ADVANCE_LOC:
		m->elf_addr += operand * m->fde->code_align;
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		m->elf_addr += tk_read_uint(&m->code, 1U << (op - CFA_ADVANCE_LOC1)) * m->fde->code_align;
		break;
	case CFA_SET_LOC:
		m->elf_addr = tk_cfi_read_pointer(m->cfi, &m->code, m->fde->pointer_encoding);
		break;
	case CFA_OFFSET:
		run_register_instruction(m, CFA_OFFSET_EXTENDED, operand);
		break;
	case CFA_RESTORE:
		run_register_instruction(m, CFA_RESTORE_EXTENDED, operand);
		break;
	case CFA_REMEMBER_STATE:
	case CFA_RESTORE_STATE:
		run_state_instruction(m, op == CFA_REMEMBER_STATE);
		break;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
	case CFA_DEF_CFA_REGISTER:
	case CFA_DEF_CFA_OFFSET:
	case CFA_DEF_CFA_OFFSET_SF:
	case CFA_DEF_CFA_EXPRESSION:
		run_cfa_instruction(m, op);
		break;
	case CFA_GNU_ARGS_SIZE:
		tk_read_uleb(&m->code);
		break;
	case CFA_NOP:
	case CFA_GNU_WINDOW_SAVE:
		break;
	default:
		run_register_instruction(m, op, tk_read_uleb(&m->code));
	}
}

static bool run(struct machine *m, struct tk_reader code, uint64_t until_elf_addr)
{
	m->code = code;
	while (tk_reader_left(&m->code) && m->elf_addr <= until_elf_addr)
		run_instruction(m);
	return !m->code.bad;
}

bool tk_cfi_rule(const struct tk_cfi *cfi, const struct tk_fde *fde, uint64_t elf_addr,
                 struct tk_rule *rule)
{
	struct row remembered[MAX_REMEMBERED];
	struct machine m = { .cfi = cfi, .fde = fde, .elf_addr = fde->start_elf_addr };

	m.remembered = remembered;
	m.row.cfa_reg = TK_MAX_REGS;
	if (!run(&m, fde->initial_program, elf_addr))
		return false;
	m.initial = m.row;
	if (!run(&m, fde->program, elf_addr) || fde->ra_reg >= TK_MAX_REGS ||
	    (m.row.cfa_reg >= TK_MAX_REGS && !m.row.cfa_expr))
		return false;
	*rule = (struct tk_rule){
		.cfa_is_expr = m.row.cfa_expr,
		.cfa_reg = m.row.cfa_expr ? 0 : (uint16_t)m.row.cfa_reg,
		.cfa_off = m.row.cfa_expr ?: m.row.cfa_off,
		.ra_reg = (uint16_t)fde->ra_reg,
		.signal_frame = fde->signal_frame,
		.exprs = cfi->bytes.data,
		.exprs_len = (uint32_t)TK_MIN(cfi->bytes.len, UINT32_MAX),
	};
	for (unsigned reg = 0; reg < TK_MAX_REGS; reg++) {
		if (m.row.regs[reg].how != TK_REG_SAME)
			tk_rule_add(rule, reg, m.row.regs[reg].how, m.row.regs[reg].value);
	}
	return true;
}

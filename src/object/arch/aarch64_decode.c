/* By the tables of the Arm Architecture Reference Manual, section C4.1. */
#include "object/arch/aarch64_decode.h"

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((UINT32_C(1) << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	int64_t value = bits(word, low, count);

	return value - (value >> (count - 1) << count);
}

/* Number 31 is sp in some fields, and zero in the others. */
static uint8_t reg_or_sp(uint32_t word, unsigned low)
{
	return (uint8_t)bits(word, low, 5);
}

static uint8_t reg_or_zero(uint32_t word, unsigned low)
{
	return reg_or_sp(word, low) == TK_A64_SP ? TK_A64_NO_REG : reg_or_sp(word, low);
}

static void decode_immediate(uint32_t word, struct tk_a64_insn *insn)
{
	unsigned kind = bits(word, 29, 2);

	insn->reg = reg_or_zero(word, 0);
	switch (bits(word, 23, 3)) {
	case 0:
	case 1:
		insn->op = insn->wide ? TK_A64_PAGE : TK_A64_ADD;
		insn->base = TK_A64_PC;
		insn->offset = (signed_bits(word, 5, 19) * 4 + kind) * (insn->wide ? 4096 : 1);
		insn->wide = true;
		return;
	case 2:
		insn->op = TK_A64_ADD;
		insn->reg = kind & 1 ? insn->reg : reg_or_sp(word, 0);
		insn->base = reg_or_sp(word, 5);
		insn->offset =
			((int64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1)) * (kind & 2 ? -1 : 1);
		return;
	case 4:
		insn->op = kind == 0 ? TK_A64_MASK : TK_A64_OTHER;
		insn->reg = kind == 3 ? insn->reg : reg_or_sp(word, 0);
		insn->base = reg_or_zero(word, 5);
		return;
	case 5:
		insn->op = kind == 3 ? TK_A64_INSERT : TK_A64_ADD;
		insn->shift = (uint8_t)(16 * bits(word, 21, 2));
		insn->offset = (int64_t)((uint64_t)bits(word, 5, 16) << (kind == 3 ? 0 : insn->shift));
		insn->offset = kind == 0 ? ~insn->offset : insn->offset;
		return;
	case 6:
		insn->shift = (uint8_t)bits(word, 16, 6);
		insn->op = kind == 2 && bits(word, 10, 6) >= insn->shift ? TK_A64_MASK : TK_A64_OTHER;
		insn->base = reg_or_zero(word, 5);
		return;
	default:
		return;
	}
}

static void decode_registers(uint32_t word, struct tk_a64_insn *insn)
{
	bool is_extended = bits(word, 21, 1);

	if ((word & 0x1fe00000) == 0x1a400000) /* a conditional comparison */
		return;
	insn->reg = reg_or_zero(word, 0);
	if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
		insn->op = TK_A64_ADD;
		insn->base = reg_or_zero(word, 16);
	} else if ((word & 0x3fc00000) == 0x0b000000) {
		insn->op = bits(word, 30, 1) ? TK_A64_SUBTRACT_REGISTER : TK_A64_ADD_REGISTER;
		insn->reg = is_extended ? reg_or_sp(word, 0) : insn->reg;
		insn->base = (is_extended ? reg_or_sp : reg_or_zero)(word, 5);
		insn->other = reg_or_zero(word, 16);
		insn->shift = (uint8_t)bits(word, 10, is_extended ? 3 : 6);
	}
}

/* `mode` is 1 to step after the access, and 3 to step before it. */
static void set_address(struct tk_a64_insn *insn, unsigned mode, int64_t distance)
{
	insn->offset = mode == 1 ? 0 : distance;
	insn->step = mode & 1 ? distance : 0;
}

static void decode_memory(uint32_t word, struct tk_a64_insn *insn)
{
	bool is_vector = bits(word, 26, 1);
	unsigned size = bits(word, 30, 2);
	unsigned kind = bits(word, 22, 2);
	unsigned group = bits(word, 28, 2);

	insn->op = kind & (group == 3 && !is_vector ? 3 : 1) ? TK_A64_LOAD : TK_A64_STORE;
	insn->reg = is_vector ? TK_A64_NO_REG : reg_or_zero(word, 0);
	insn->base = reg_or_sp(word, 5);
	insn->wide = size == (group == 2 ? 2 : 3);
	if (group == 2) {
		insn->other = is_vector ? TK_A64_NO_REG : reg_or_zero(word, 10);
		set_address(insn, bits(word, 23, 2),
		            signed_bits(word, 15, 7) * (4 << (is_vector ? size : size / 2)));
	} else if (group == 1 && !bits(word, 24, 1)) {
		insn->op = TK_A64_LOAD;
		insn->base = TK_A64_PC;
		insn->wide = size == 1;
		insn->offset = signed_bits(word, 5, 19) * 4;
	} else if (group == 3 && bits(word, 24, 1)) {
		insn->offset = (int64_t)bits(word, 10, 12) << (is_vector && kind & 2 ? 4 : size);
	} else if (group == 3 && !bits(word, 21, 1)) {
		set_address(insn, bits(word, 10, 2), signed_bits(word, 12, 9));
	} else {
		insn->indexed = true; /* or it is atomic, or takes several vectors */
	}
	if (group == 3 && size == 3 && kind == 2 && !is_vector) /* a prefetch */
		insn->reg = TK_A64_NO_REG;
}

static void decode_control(uint32_t word, struct tk_a64_insn *insn)
{
	if ((word & 0x7c000000) == 0x14000000) {
		insn->op = insn->wide ? TK_A64_CALL : TK_A64_JUMP;
		insn->offset = signed_bits(word, 0, 26) * 4;
	} else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) {
		insn->op = word >> 24 == 0x54 && bits(word, 0, 4) >= 14 ? TK_A64_JUMP : TK_A64_BRANCH;
		insn->offset = signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19) * 4;
	} else if ((word & 0xfe9f0000) == 0xd61f0000) {
		insn->op = bits(word, 22, 1)   ? TK_A64_RETURN
		           : bits(word, 21, 1) ? TK_A64_CALL_BY_REGISTER
		                               : TK_A64_JUMP_BY_REGISTER;
		/* retaa and retab have no field for it. */
		insn->base = bits(word, 22, 1) && bits(word, 11, 1) ? TK_A64_LR : reg_or_zero(word, 5);
	} else if ((word & 0xfffff01f) == 0xd503201f) {
		insn->op = TK_A64_HINT;
	} else if ((word & 0xffe0001f) == TK_A64_SVC) {
		insn->reg = 0;
	} else if (word >> 24 == 0xd4) {
		insn->op = TK_A64_TRAP;
	} else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
		insn->reg = reg_or_zero(word, 0);
	}
}

struct tk_a64_insn tk_a64_decode(uint32_t word)
{
	struct tk_a64_insn insn = { TK_A64_OTHER, TK_A64_NO_REG, TK_A64_NO_REG, TK_A64_NO_REG,
		                        .wide = word >> 31 };

	if (!(word >> 16))
		insn.op = TK_A64_TRAP;
	else if ((word & 0x1c000000) == 0x10000000)
		decode_immediate(word, &insn);
	else if ((word & 0x1c000000) == 0x14000000)
		decode_control(word, &insn);
	else if ((word & 0x0a000000) == 0x08000000)
		decode_memory(word, &insn);
	else if ((word & 0x0e000000) == 0x0a000000)
		decode_registers(word, &insn);
	else if ((word & 0xffa0f800) == 0x04205000) /* addvl, by the size of a vector */
		insn.reg = reg_or_sp(word, 0);
	return insn;
}

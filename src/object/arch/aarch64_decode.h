/* The registers and instructions of aarch64. Any thread. */
#pragma once

#include "base/reader.h"

/* DWARF's numbers, in which xN is N (AADWARF64, section 4.1). */
enum tk_a64_reg {
	TK_A64_SYSTEM_CALL = 8,
	TK_A64_IP0 = 16, /* any call may overwrite these two on its way */
	TK_A64_IP1,
	TK_A64_FIRST_PRESERVED = 19,
	TK_A64_FP = 29,
	TK_A64_LR,
	TK_A64_SP,
	TK_A64_PC,
	TK_A64_NO_REG, /* as a source, it is zero */
};

#define TK_A64_SIZE 4
#define TK_A64_SVC UINT32_C(0xd4000001)
#define TK_A64_MOVE_TO_X8(number) (UINT32_C(0xd2800008) | (number) << 5)

enum tk_a64_op {
	TK_A64_OTHER,  /* which may write `reg` */
	TK_A64_HINT,   /* as are those that sign and check the return address */
	TK_A64_ADD,    /* reg = base + offset; also a move, a constant, and adr, whose base is the pc */
	TK_A64_PAGE,   /* reg = the pc's page + offset */
	TK_A64_INSERT, /* 16 bits of reg, from bit `shift` on, become offset */
	TK_A64_ADD_REGISTER,      /* reg = base + (other << shift) */
	TK_A64_SUBTRACT_REGISTER, /* reg = base - (other << shift) */
	TK_A64_MASK,              /* reg = some bits of base >> shift */
	TK_A64_LOAD,              /* reg, and `other` of a pair, from base + offset */
	TK_A64_STORE,
	TK_A64_JUMP, /* to the pc + offset, as are the next two */
	TK_A64_BRANCH,
	TK_A64_CALL,
	TK_A64_JUMP_BY_REGISTER, /* to base, as are the next two */
	TK_A64_CALL_BY_REGISTER,
	TK_A64_RETURN,
	TK_A64_TRAP,
};

/* Enough of an instruction to follow control, the stack pointer and saved registers. */
struct tk_a64_insn {
	enum tk_a64_op op;
	uint8_t reg; /* these three are TK_A64_NO_REG if it has none, or a vector register */
	uint8_t other;
	uint8_t base;
	uint8_t shift;
	bool wide;    /* its registers have 64 bits */
	bool indexed; /* a further register is added to the address */
	int64_t offset;
	int64_t step; /* that a load or a store then adds to base */
};

struct tk_a64_insn tk_a64_decode(uint32_t word);

/* The address that TK_A64_PAGE gives when it lies at that address. */
static inline uint64_t tk_a64_page(const struct tk_a64_insn *insn, uint64_t addr)
{
	return (addr & ~UINT64_C(0xfff)) + (uint64_t)insn->offset;
}

static inline bool tk_a64_moves(const struct tk_a64_insn *insn, unsigned reg)
{
	return insn->reg == reg || insn->other == reg;
}

/* The registers and instructions of x86-64. Any thread. */
#pragma once

#include "base/reader.h"

/* DWARF's numbers (System V AMD64 ABI, figure 3.36). */
enum tk_x86_reg {
	TK_X86_RAX,
	TK_X86_RDX,
	TK_X86_RCX,
	TK_X86_RBX,
	TK_X86_RSI,
	TK_X86_RDI,
	TK_X86_RBP,
	TK_X86_RSP,
	TK_X86_R8,
	TK_X86_R9,
	TK_X86_R10,
	TK_X86_R11,
	TK_X86_R12,
	TK_X86_R13,
	TK_X86_R14,
	TK_X86_R15,
	TK_X86_RIP,
	TK_X86_NO_REG,
};

#define TK_X86_LONGEST 15

/* Opcodes outside the one-byte map have the number of their map above the low byte. */
#define TK_X86_0F(opcode) (0x100 | (opcode))
#define TK_X86_VECTOR 0xffff

/* Enough of an instruction to follow control and the stack pointer. */
struct tk_x86_insn {
	uint8_t len;
	uint16_t opcode;
	bool wide;         /* its operands have 64 bits */
	uint8_t extension; /* the three bits of ModRM that some opcodes use to choose an operation */
	uint8_t reg;       /* the register that those bits, or the opcode's low ones, name */
	uint8_t base;      /* the other operand, or what its address is counted from */
	bool in_memory;    /* the other operand is */
	bool indexed;
	int64_t displacement;
	int64_t immediate;
};

/* False if the bytes are no instruction. */
bool tk_x86_decode(struct tk_reader bytes, struct tk_x86_insn *insn);

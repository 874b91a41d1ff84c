/* What the unwinder must know about a CPU. Every table compiles on every host. Any thread. */
#pragma once

#include "unwind/code.h"
#include "unwind/snapshot.h"

/* The call instruction that ends at a return address. */
struct tk_call {
	bool found;
	bool is_by_register;      /* or by what one points at; not through the GOT */
	uint64_t target_elf_addr; /* 0 if it is indirect */
};

enum tk_entry {
	TK_ENTRY_NO,
	TK_ENTRY_YES,      /* a process or a thread starts here */
	TK_ENTRY_IF_CHILD, /* both sides of a clone run here */
};

enum tk_reach {
	TK_REACH_NO,
	TK_REACH_PERHAPS, /* it ends in a jump through a pointer */
	TK_REACH_YES,
};

/* Where an instruction sends control. */
enum tk_effect {
	TK_EFFECT_GOES_ON,
	TK_EFFECT_JUMPS, /* or may, or it is not known */
	TK_EFFECT_CALLS,
	TK_EFFECT_RETURNS,
};

/* An elf_addr here is that of the next instruction to run. */
struct tk_arch {
	const char *name; /* as uname gives it */
	uint16_t machine;
	uint8_t sp_reg;
	uint8_t fp_reg;
	uint8_t pc_reg;
	uint64_t preserved_regs; /* across a call */

	void (*frame_pointer_rule)(struct tk_rule *rule);
	/* For a frame of `size` bytes below its return address. */
	void (*frame_size_rule)(int32_t size, bool saves_fp, struct tk_rule *rule);
	/* For code that keeps a frame pointer: false unless it has yet to set that, or has restored it.
	 */
	bool (*edge_rule)(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule);
	/* False unless this is the code through which signal handlers return. */
	bool (*signal_rule)(struct tk_code *code, uint64_t elf_addr, bool is_return,
	                    struct tk_rule *rule);
	/* Follows the code from elf_addr to where its function returns. */
	bool (*epilogue_rule)(struct tk_code *code, uint64_t elf_addr, bool is_return,
	                      struct tk_rule *rule);
	/* Follows the code from a function's start to elf_addr, and fills the rule if it gets there. */
	enum tk_reach (*prologue_rule)(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
	                               struct tk_rule *rule);
	/* Follows the code from a function's start to a jump through a pointer that is no part of a
	 * switch or of the PLT, and fills the rule there. */
	bool (*dispatch_rule)(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule);

	enum tk_effect (*effect_at)(struct tk_code *code, uint64_t elf_addr, size_t *len);
	/* Of the one that the bytes begin with, or 0 if that is none. */
	size_t (*instruction_size)(struct tk_reader bytes);
	struct tk_call (*call_before)(struct tk_code *code, uint64_t elf_addr);
	enum tk_entry (*entry_at)(struct tk_code *code, uint64_t program_entry_elf_addr,
	                          uint64_t elf_addr);
	bool (*is_clone_child)(const struct tk_regs *regs);
	bool (*is_in_system_call)(const struct tk_regs *regs);
};

extern const struct tk_arch tk_arch_x86_64;

/* The table for the CPU that we run on, or NULL. */
const struct tk_arch *tk_arch_host(void);
/* The table for an ELF machine, or NULL. */
const struct tk_arch *tk_arch_of(uint32_t machine);

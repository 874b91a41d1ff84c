/* What the unwinder must know about a CPU. Every table compiles on every host. Any thread. */
#pragma once

#include "base/arch/host.h"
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

enum tk_go_frame {
	TK_GO_FRAME_USUAL,
	TK_GO_FRAME_INJECTED, /* a signal handler has made up the call to it */
	TK_GO_FRAME_SWITCHED, /* it has moved sp to another stack */
};

/* An elf_addr here is that of the next instruction to run. */
struct tk_arch {
	const char *name; /* as uname gives it */
	uint16_t machine;
	uint8_t sp_reg;
	uint8_t fp_reg;
	uint8_t pc_reg;
	uint8_t link_reg;        /* where a call leaves the return address; pc_reg if it pushes that */
	uint64_t preserved_regs; /* across a call */
	int8_t go_fp_offset;     /* from the sp that a goroutine saves as it leaves its stack */

	/* For a function's first instruction. */
	void (*entry_rule)(struct tk_rule *rule);
	/* With a link register, the sp that it gives is only the least that the caller can have. */
	void (*frame_pointer_rule)(struct tk_rule *rule);
	/* For a frame of `size` bytes below its return address. */
	void (*frame_size_rule)(int32_t size, bool saves_fp, struct tk_rule *rule);
	/* The size is that of Go's tables. */
	void (*go_rule)(int32_t size, enum tk_go_frame frame, struct tk_rule *rule);
	/* Given the CFI for an interrupted instruction, true if it has a surer rule. May be NULL. */
	bool (*mend_rule)(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
	                  struct tk_rule *rule);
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
	/* Follows the code from a function's start to its first call. Fills the rule there, and gives
	 * the return address, or 0. Only a CPU with a link register has it. */
	uint64_t (*first_call)(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule);

	enum tk_effect (*effect_at)(struct tk_code *code, uint64_t elf_addr, size_t *len);
	/* Of the one that the bytes begin with, or 0 if that is none. */
	size_t (*instruction_size)(struct tk_reader bytes);
	struct tk_call (*call_before)(struct tk_code *code, uint64_t elf_addr);
	enum tk_entry (*entry_at)(struct tk_code *code, uint64_t program_entry_elf_addr,
	                          uint64_t elf_addr);
	bool (*is_clone_child)(const struct tk_regs *regs);
	/* Whether a thread that is in the kernel may be in exec or exit. */
	bool (*may_replace_memory)(const struct tk_regs *regs);
};

extern const struct tk_arch tk_arch_x86_64, tk_arch_aarch64;

static inline bool tk_arch_has_link(const struct tk_arch *arch)
{
	return arch->link_reg != arch->pc_reg;
}

/* The table for the CPU that we run on. */
const struct tk_arch *tk_arch_host(void);
/* The table for an ELF machine, or for a name of uname's; or NULL. */
const struct tk_arch *tk_arch_of(uint32_t machine);
const struct tk_arch *tk_arch_named(const char *name);

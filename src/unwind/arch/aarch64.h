/* Unwinding on aarch64, for the files of this folder, and for runtimes and samplers. */
#pragma once

#include "object/arch/aarch64_decode.h"
#include "unwind/arch/arch.h"

/* x19 to x29 */
#define TK_A64_PRESERVED (UINT64_C(0x7ff) << TK_A64_FIRST_PRESERVED)

/* 0, which traps, where there is no code. */
static inline uint32_t tk_a64_word_at(struct tk_code *code, uint64_t elf_addr)
{
	struct tk_reader bytes = tk_code_at(code, elf_addr, TK_A64_SIZE);

	return elf_addr % TK_A64_SIZE ? 0 : tk_read_u32(&bytes);
}

static inline struct tk_a64_insn tk_a64_at(struct tk_code *code, uint64_t elf_addr)
{
	return tk_a64_decode(tk_a64_word_at(code, elf_addr));
}

/* These are members of the table. */
bool tk_a64_epilogue_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                          struct tk_rule *rule);
enum tk_reach tk_a64_prologue_rule(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
                                   struct tk_rule *rule);
bool tk_a64_dispatch_rule(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule);
uint64_t tk_a64_first_call(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule);

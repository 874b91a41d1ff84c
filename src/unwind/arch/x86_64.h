/* Unwinding on x86-64, for the files of this folder and for samplers. */
#pragma once

#include "object/arch/x86_64_decode.h"
#include "unwind/arch/arch.h"

#define TK_X86_PRESERVED (1U << TK_X86_RBX | 1U << TK_X86_RBP | 0xfU << TK_X86_R12)

bool tk_x86_epilogue_rule(struct tk_code *code, uint64_t elf_addr, bool is_return,
                          struct tk_rule *rule);
enum tk_reach tk_x86_prologue_rule(struct tk_code *code, uint64_t start_elf_addr, uint64_t elf_addr,
                                   struct tk_rule *rule);
bool tk_x86_dispatch_rule(struct tk_code *code, uint64_t start_elf_addr, struct tk_rule *rule);

/* What the hooks need to know of the CPU. */
#pragma once

#include <elf.h>

#include "event/alloc_ring.h"

/* tk_hook_save_regs() saves sp, the pc and the registers that calls preserve, as
 * tk_read_hook_regs() takes them. */
#define TK_HOOK_SP 0

#ifdef __x86_64__

#define tk_hook_save_regs(regs) \
	__asm__ volatile("movq %%rsp, 0(%0)\n" \
	                 "leaq 0(%%rip), %%rax\n" \
	                 "movq %%rax, 8(%0)\n" \
	                 "movq %%rbx, 16(%0)\n" \
	                 "movq %%rbp, 24(%0)\n" \
	                 "movq %%r12, 32(%0)\n" \
	                 "movq %%r13, 40(%0)\n" \
	                 "movq %%r14, 48(%0)\n" \
	                 "movq %%r15, 56(%0)\n" \
	                 : \
	                 : "r"(regs) \
	                 : "rax", "memory")

/* A stack can have a sanitizer's guards in it, which its memcpy() would report. */
static inline void tk_hook_copy_stack(void *to, uint64_t mem_addr, uint64_t len)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(mem_addr), "+c"(len) : : "memory");
}

#define TK_RELOCATION_LAZY R_X86_64_JUMP_SLOT
#define TK_RELOCATION_GOT R_X86_64_GLOB_DAT
#define TK_RELOCATION_POINTER R_X86_64_64

#else

/* On any further CPU takibi does not record, so no hook ever runs. */
#ifdef __aarch64__
#define tk_hook_save_regs(regs) \
	__asm__ volatile("mov x16, sp\n" \
	                 "adr x17, .\n" \
	                 "stp x16, x17, [%0]\n" \
	                 "stp x19, x20, [%0, #16]\n" \
	                 "stp x21, x22, [%0, #32]\n" \
	                 "stp x23, x24, [%0, #48]\n" \
	                 "stp x25, x26, [%0, #64]\n" \
	                 "stp x27, x28, [%0, #80]\n" \
	                 "stp x29, x30, [%0, #96]\n" \
	                 : \
	                 : "r"(regs) \
	                 : "x16", "x17", "memory")
#else
#define tk_hook_save_regs(regs) __builtin_memset(regs, 0, TK_HOOK_REGS * sizeof(uint64_t))
#endif

/* The length is in whole words. */
__attribute__((no_sanitize("address"))) static inline void
tk_hook_copy_stack(void *to, uint64_t mem_addr, uint64_t len)
{
	for (uint64_t i = 0; i < len / sizeof(uint64_t); i++)
		((uint64_t *)to)[i] = ((const volatile uint64_t *)(uintptr_t)mem_addr)[i];
}

#define TK_RELOCATION_LAZY R_AARCH64_JUMP_SLOT
#define TK_RELOCATION_GOT R_AARCH64_GLOB_DAT
#define TK_RELOCATION_POINTER R_AARCH64_ABS64

#endif

static inline bool tk_relocation_is_address(uint64_t type)
{
	return type == TK_RELOCATION_LAZY || type == TK_RELOCATION_GOT || type == TK_RELOCATION_POINTER;
}

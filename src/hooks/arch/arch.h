/* What the hooks need to know of the CPU. */
#pragma once

#include <elf.h>

#include "event/alloc_ring.h"

#ifdef __x86_64__

/* The registers that calls preserve, then sp and pc, as tk_read_hook_regs() takes them. */
#define TK_HOOK_SP 6
#define tk_hook_save_regs(regs) \
	__asm__ volatile("movq %%rbx, 0(%0)\n" \
	                 "movq %%rbp, 8(%0)\n" \
	                 "movq %%r12, 16(%0)\n" \
	                 "movq %%r13, 24(%0)\n" \
	                 "movq %%r14, 32(%0)\n" \
	                 "movq %%r15, 40(%0)\n" \
	                 "movq %%rsp, 48(%0)\n" \
	                 "leaq 0(%%rip), %%rax\n" \
	                 "movq %%rax, 56(%0)\n" \
	                 : \
	                 : "r"(regs) \
	                 : "rax", "memory")

/* A stack can have a sanitizer's guards in it, which its memcpy() would report. */
static inline void tk_hook_copy_stack(void *to, uint64_t mem_addr, uint64_t len)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(mem_addr), "+c"(len) : : "memory");
}

static inline uint64_t tk_hook_dtv(void)
{
	return ((const uint64_t *)__builtin_thread_pointer())[1];
}

static inline bool tk_relocation_is_address(uint64_t type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static inline bool tk_relocation_may_be_lazy(uint64_t type)
{
	return type == R_X86_64_JUMP_SLOT;
}

#else

/* takibi does not record here, so no hook ever runs. */
#define TK_HOOK_SP 0
#define tk_hook_save_regs(regs) __builtin_memset(regs, 0, TK_HOOK_REGS * sizeof(uint64_t))
#define tk_hook_copy_stack(to, mem_addr, len) __builtin_memcpy(to, (void *)(mem_addr), len)
#define tk_hook_dtv() 0
#define tk_relocation_is_address(type) ((void)(type), false)
#define tk_relocation_may_be_lazy(type) ((void)(type), false)

#endif

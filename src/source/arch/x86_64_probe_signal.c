#include "source/arch/stack_probe.h"

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

void (*tk_probed_handler)(int number, siginfo_t *info, void *context);

#ifdef __x86_64__
/* From arch/x86/include/asm/trapnr.h: the faults that also give a SIGSEGV with SI_KERNEL. */
enum {
	TRAP_OVERFLOW = 4,
	TRAP_BOUNDS = 5,
	TRAP_INVALID_TSS = 10,
	TRAP_GENERAL_PROTECTION = 13,
};

extern const char tk_probe_abandoned[] __attribute__((visibility("hidden")));

_Static_assert(offsetof(ucontext_t, uc_stack.ss_sp) == 16 &&
                   offsetof(ucontext_t, uc_stack.ss_size) == 32,
               "the code below reads these");

/* A guard is at least a page, so a read in each page finds it. The handler needs under 2 KiB, and
 * the dynamic linker 3 KiB more at a function's first call. On the alternate stack there is no
 * guard to find: the thread is handling an overflow just now, and is left to that. */
__asm__(".pushsection .text\n"
        ".globl tk_probing_handler, tk_probe_abandoned\n"
        ".hidden tk_probing_handler, tk_probe_abandoned, tk_probed_handler\n"
        ".type tk_probing_handler, @function\n"
        "tk_probing_handler:\n"
        "	.cfi_startproc\n"
        "	endbr64\n"
        "	cmpq $0, 32(%rdx)\n"
        "	je 1f\n"
        "	movq %rsp, %rax\n"
        "	subq 16(%rdx), %rax\n"
        "	cmpq 32(%rdx), %rax\n"
        "	jb tk_probe_abandoned\n"
        "	movb -4096(%rsp), %al\n"
        "	movb -8192(%rsp), %al\n"
        "	movb -12288(%rsp), %al\n"
        "1:	jmp *tk_probed_handler(%rip)\n"
        "tk_probe_abandoned:\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size tk_probing_handler, . - tk_probing_handler\n"
        ".popsection\n");

bool tk_abandon_probe(void *context)
{
	greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	if ((uintptr_t)*pc < (uintptr_t)tk_probing_handler ||
	    (uintptr_t)*pc >= (uintptr_t)tk_probe_abandoned)
		return false;
	*pc = (greg_t)tk_probe_abandoned;
	return true;
}

/* There was no trap, so the number is that of the thread's last one. */
bool tk_is_undelivered_signal(const siginfo_t *info, const void *context)
{
	greg_t trap = ((const ucontext_t *)context)->uc_mcontext.gregs[REG_TRAPNO];

	return info->si_code == SI_KERNEL && trap != TRAP_OVERFLOW && trap != TRAP_BOUNDS &&
	       trap != TRAP_INVALID_TSS && trap != TRAP_GENERAL_PROTECTION;
}
#elif !defined(__aarch64__)
/* Nothing is recorded on another CPU, but the core links there. */
void tk_probing_handler(int number, siginfo_t *info, void *context)
{
	tk_probed_handler(number, info, context);
}

bool tk_abandon_probe(__attribute__((unused)) void *context)
{
	return false;
}

bool tk_is_undelivered_signal(__attribute__((unused)) const siginfo_t *info,
                              __attribute__((unused)) const void *context)
{
	return false;
}
#endif

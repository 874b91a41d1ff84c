#include "source/arch/stack_probe.h"

#ifdef __aarch64__
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

extern const char tk_probe_abandoned[] __attribute__((visibility("hidden")));

_Static_assert(offsetof(ucontext_t, uc_stack.ss_sp) == 16 &&
                   offsetof(ucontext_t, uc_stack.ss_size) == 32,
               "the code below reads these");

/* It does as the one in x86_64_probe_signal.c does. The hint is a landing pad for BTI. */
__asm__(".pushsection .text\n"
        ".globl tk_probing_handler, tk_probe_abandoned\n"
        ".hidden tk_probing_handler, tk_probe_abandoned, tk_probed_handler\n"
        ".type tk_probing_handler, %function\n"
        ".balign 4\n"
        "tk_probing_handler:\n"
        "	.cfi_startproc\n"
        "	hint #34\n"
        "	ldr x9, [x2, #32]\n"
        "	cbz x9, 1f\n"
        "	ldr x10, [x2, #16]\n"
        "	mov x11, sp\n"
        "	sub x10, x11, x10\n"
        "	cmp x10, x9\n"
        "	b.lo tk_probe_abandoned\n"
        "	.rept 3\n"
        "	sub x11, x11, #4096\n"
        "	ldrb w9, [x11]\n"
        "	.endr\n"
        "1:	adrp x16, tk_probed_handler\n"
        "	ldr x16, [x16, :lo12:tk_probed_handler]\n"
        "	br x16\n"
        "tk_probe_abandoned:\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size tk_probing_handler, . - tk_probing_handler\n"
        ".popsection\n");

bool tk_abandon_probe(void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	if (machine->pc < (uintptr_t)tk_probing_handler || machine->pc >= (uintptr_t)tk_probe_abandoned)
		return false;
	machine->pc = (uintptr_t)tk_probe_abandoned;
	return true;
}

/* Every fault of this CPU's has a code of its own. */
bool tk_is_undelivered_signal(const siginfo_t *info, __attribute__((unused)) const void *context)
{
	return info->si_code == SI_KERNEL;
}
#endif

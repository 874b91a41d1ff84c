/* From C code on a thread's own stack to the goroutine that has called it. */
#include "runtime/go/go.h"
#include "unwind/arch/arch.h"

#define WORD sizeof(uint64_t)

/* Without the thread pointer, the link is known by the return address just below it. */
void tk_go_copy_stacks(const struct tk_vm *vm, struct tk_stack_copier *copier)
{
	const struct tk_go_layout *layout = vm->layout;
	struct tk_span stack = copier->copy(copier, copier->regs->at[tk_arch_host()->sp_reg], 0);

	for (size_t at = 0; !copier->thread_pointer && at + WORD <= stack.len; at += WORD) {
		uint64_t word;

		memcpy(&word, stack.bytes + at, WORD);
		if (word - vm->bias - layout->cgo_call_elf_addr < layout->cgo_call_size &&
		    copier->follow_cgo_link(copier, stack.mem_addr + at + WORD))
			return;
	}
}

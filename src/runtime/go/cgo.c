/* From C code on a thread's own stack to the goroutine that has called it. */
#include "event/stack_top.h"
#include "runtime/go/go.h"
#include "unwind/arch/arch.h"

#define WORD sizeof(uint64_t)
#define LARGEST_WRAPPER_FRAME 512

/* Without the thread pointer, the link is known by the return address below it. With a link
 * register, the rest of the C function's frame may lie between the two. */
void tk_go_copy_stacks(const struct tk_vm *vm, struct tk_stack_copier *copier)
{
	const struct tk_go_layout *layout = vm->layout;
	struct tk_span stack = copier->copy(copier, copier->regs->at[tk_arch_host()->sp_reg], 0);
	bool has_link = tk_arch_has_link(tk_arch_host());
	size_t reach = has_link ? LARGEST_WRAPPER_FRAME : TK_OLD_CGO_LINK_OFFSET;

	for (size_t at = 0; !copier->thread_pointer && at + WORD <= stack.len; at += WORD) {
		uint64_t word;

		memcpy(&word, stack.bytes + at, WORD);
		if (word - vm->bias - layout->cgo_call_elf_addr >= layout->cgo_call_size)
			continue;
		for (size_t above = 0; above <= reach; above += has_link ? 2 * WORD : reach) {
			if (copier->follow_cgo_link(copier, stack.mem_addr + at + WORD + above))
				return;
		}
	}
}

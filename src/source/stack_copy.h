/* Copying another process's stack from user space, as capture.bpf.c does in the kernel. The thread
 * should be stopped or asleep. One thread at a time. */
#pragma once

#include "event/event.h"
#include "runtime/runtime.h"

/* What helps to tell where a stack ends. Any may be 0. */
struct tk_stack_hints {
	uint64_t first_stack_top_mem_addr;
	uint64_t thread_pointer;
	struct tk_span managed; /* what its runtime's recipe gave, which goes into the sample */
	const struct tk_vm *vm; /* a runtime that copies the stacks itself, or NULL */
};

/* A sample with these registers, the stack, and a copy of kernel_text, which may be NULL. NULL when
 * memory runs out. `scratch` is kept between calls. */
struct tk_event *tk_copy_stack(struct tk_buffer *scratch, pid_t pid, pid_t tid,
                               const struct tk_regs *regs, const struct tk_stack_hints *hints,
                               const char *kernel_text);

/* The lowest address that is known to be free stack, under the sp of a stopped thread. */
uint64_t tk_stack_floor(pid_t pid, pid_t tid, const struct tk_regs *regs,
                        const struct tk_stack_hints *hints);

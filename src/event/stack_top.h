/* Where a stack ends, for each sampler that copies one. The BPF program includes this too. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Without a known top, the copy runs on through whatever lies above the stack. */
#define TK_MOST_BYTES_WITHOUT_TOP (128 << 10)
#define TK_LARGEST_STACK (8 << 20)
#define TK_LARGEST_GOROUTINE_STACK (1 << 30)

static inline __attribute__((always_inline)) bool tk_is_top_for(__u64 top, __u64 sp)
{
	return top > sp && top - sp <= TK_LARGEST_STACK;
}

/* 0 if unknown. glibc and musl put a new thread's control block right above its stack; give 0 for
 * the first thread's. first_stack is as the kernel has it. */
static inline __attribute__((always_inline)) __u64 tk_usual_stack_top(__u64 sp, __u64 control_block,
                                                                      __u64 first_stack)
{
	if (tk_is_top_for(control_block, sp))
		return control_block;
	return tk_is_top_for(first_stack + 8, sp) ? first_stack + 8 : 0;
}

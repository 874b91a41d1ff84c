/* Where a stack ends, for each sampler that copies one. The BPF program includes this too. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Without a known top, the copy runs on through whatever lies above the stack. */
#define TK_MOST_BYTES_WITHOUT_TOP (128 << 10)
#define TK_LARGEST_STACK (8 << 20)
#define TK_LARGEST_GOROUTINE_STACK (1 << 30)
/* Code on a stack that the program has made may have been called from the thread's own, where its
 * sp is unknown. This much of that is copied, down from its top. */
#define TK_OWN_STACK_BYTES (64 << 10)

/* How a goroutine's struct begins, in Go 1.17 and later. A thread's own stack has one too. */
struct tk_goroutine_start {
	__u64 bottom;
	__u64 top;
	__u64 unused[4];
	__u64 thread_mem_addr;
	__u64 saved_sp;
};

/* Before Go calls C, it puts a link on the thread's own stack, below that stack's saved sp: the
 * goroutine, and how far below the top of its stack it was. Their order depends on the CPU. */
#define TK_CGO_LINK_WORDS 2
#define TK_CGO_LINK_MEM_ADDR(saved_sp) (((saved_sp)-TK_CGO_LINK_WORDS * sizeof(__u64)) & ~15ULL)
/* On x86-64, Go 1.19 has it a word lower, and has five more words below it. */
#define TK_OLD_CGO_LINK_MEM_ADDR(saved_sp) (TK_CGO_LINK_MEM_ADDR(saved_sp) - sizeof(__u64))
#define TK_OLD_CGO_LINK_OFFSET (5 * sizeof(__u64))

static inline __attribute__((always_inline)) bool
tk_goroutine_has(const struct tk_goroutine_start *goroutine, __u64 sp)
{
	return goroutine->bottom >= 4096 && goroutine->bottom <= sp && sp < goroutine->top &&
	       goroutine->top - goroutine->bottom <= TK_LARGEST_GOROUTINE_STACK;
}

/* Where to stop copying. For a thread's own stack, Go notes as the top a variable in the second
 * call. A goroutine's is aligned. */
static inline __attribute__((always_inline)) __u64
tk_goroutine_end(const struct tk_goroutine_start *goroutine)
{
	return goroutine->top % 1024 ? goroutine->top + 128 : goroutine->top;
}

/* Whether it has left its stack at that distance from the top, as it does to call C. */
static inline __attribute__((always_inline)) bool
tk_goroutine_has_left_at(const struct tk_goroutine_start *goroutine, __u64 depth)
{
	return goroutine->saved_sp == goroutine->top - depth &&
	       tk_goroutine_has(goroutine, goroutine->saved_sp);
}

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

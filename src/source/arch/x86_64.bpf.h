/* The x86-64 part of the BPF program. Of the kernel's structs it declares only what it reads;
 * libbpf finds the real offsets when it loads the program. */
#pragma once

#include "source/arch/x86_64_abi.h"

struct thread_struct {
	unsigned long fsbase;
} KERNEL_STRUCT;

#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define RED_ZONE_SIZE TK_X86_RED_ZONE_SIZE
#define GOROUTINE_TLS_OFFSET TK_X86_GOROUTINE_TLS_OFFSET
#define CGO_LINK_GOROUTINE_INDEX TK_X86_CGO_LINK_GOROUTINE_INDEX
/* In struct pt_regs. */
#define REGS_SIZE 168
#define GOROUTINE_IN(regs) 0
#define CALL_NUMBER_IN(regs) ((__s64)(regs)[15])
#define OCAML_SAVED_SP_INDEX 5
#define FIRST_ARGUMENT_INDEX 14
#define SECOND_ARGUMENT_INDEX 13
#define THIRD_ARGUMENT_INDEX 12
#define FP_INDEX 4
#define SP_INDEX 19
#define CHAIN_ONLY_RISES 0

/* The sp that a signal interrupted, given the top of the alternate stack, or 0. */
static __always_inline __u64 interrupted_sp(__u64 top)
{
	enum {
		SMALLEST_FPU_STATE = 512,
		MOST_TRIES = 192
	};
	__u64 state = (top - SMALLEST_FPU_STATE) & -(__u64)TK_X86_FPU_STATE_ALIGNMENT;

	for (int i = 0; i < MOST_TRIES; i++, state -= TK_X86_FPU_STATE_ALIGNMENT) {
		if (read_user_word(state + TK_X86_FPU_STATE_TO_ITS_POINTER) == state)
			return read_user_word(state + TK_X86_FPU_STATE_TO_SAVED_SP);
	}
	return 0;
}

/* The x86-64 part of the BPF program. Of the kernel's structs it declares only what it reads;
 * libbpf finds the real offsets when it loads the program. */
#pragma once

#include "source/arch/x86_64_abi.h"

struct thread_struct {
	unsigned long fsbase;
} KERNEL_STRUCT;

#define THREAD_POINTER(task) ((task)->thread.fsbase)
/* In struct pt_regs. */
#define OCAML_SAVED_SP_INDEX 5
#define FIRST_ARGUMENT_INDEX 14
#define SECOND_ARGUMENT_INDEX 13
#define THIRD_ARGUMENT_INDEX 12
#define CALL_NUMBER_INDEX 15
#define SP_INDEX 19

/* The sp that a signal interrupted, given the top of the alternate stack, or 0. */
static __always_inline __u64 interrupted_sp(__u64 top)
{
	enum {
		SMALLEST_FPU_STATE = 512,
		MOST_TRIES = 192
	};
	__u64 state = (top - SMALLEST_FPU_STATE) & -(__u64)TK_FPU_STATE_ALIGNMENT;

	for (int i = 0; i < MOST_TRIES; i++, state -= TK_FPU_STATE_ALIGNMENT) {
		if (read_user_word(state + TK_FPU_STATE_TO_ITS_POINTER) == state)
			return read_user_word(state + TK_FPU_STATE_TO_SAVED_SP);
	}
	return 0;
}

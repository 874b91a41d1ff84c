/* The aarch64 part of the BPF program. Of the kernel's structs it declares only what it reads;
 * libbpf finds the real offsets when it loads the program. */
#pragma once

#include "source/arch/aarch64_abi.h"

struct thread_struct {
	struct {
		unsigned long tp_value;
	} KERNEL_STRUCT uw;
} KERNEL_STRUCT;

/* The kernel notes it at a context switch. So after an exec it is 0 until the first of those. */
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#define RED_ZONE_SIZE TK_A64_RED_ZONE_SIZE
#define GOROUTINE_TLS_OFFSET TK_A64_GOROUTINE_TLS_OFFSET
#define CGO_LINK_GOROUTINE_INDEX TK_A64_CGO_LINK_GOROUTINE_INDEX
/* In struct pt_regs. */
#define REGS_SIZE 288
#define GOROUTINE_INDEX TK_A64_GOROUTINE_REG
#define GOROUTINE_IN(regs) ((regs)[GOROUTINE_INDEX])
#define CALL_NUMBER_IN(regs) ((__s32)(regs)[35])
#define OCAML_SAVED_SP_INDEX 19
#define FIRST_ARGUMENT_INDEX 0
#define SECOND_ARGUMENT_INDEX 1
#define THIRD_ARGUMENT_INDEX 2
#define FP_INDEX 29
#define SP_INDEX 31
#define CHAIN_ONLY_RISES 1

/* A register as a signal found it, given the top of the alternate stack; or 0. */
__noinline __u64 interrupted_reg(__u64 top, __u64 index)
{
	enum {
		MOST_TRIES = 600
	};
	__u64 frame = (top & -16ULL) - TK_A64_SMALLEST_SIGNAL_FRAME;

	for (int i = 0; i < MOST_TRIES; i++, frame -= 16) {
		if (read_user_word(frame + TK_A64_SIGNAL_FRAME_TO_FPU_STATE) == TK_A64_FPU_STATE_HEADER)
			return read_user_word(frame + TK_A64_SIGNAL_FRAME_TO_SP + (index - SP_INDEX) * 8);
	}
	return 0;
}

#define interrupted_sp(top) interrupted_reg(top, SP_INDEX)

/* The x86-64 part of the BPF program. Of the kernel's structs it declares only what it reads;
 * libbpf finds the real offsets when it loads the program. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
} KERNEL_STRUCT;

#define THREAD_POINTER(task) ((task)->thread.fsbase)
#define SP_INDEX 19 /* in struct pt_regs */
/* Go keeps the running goroutine just below the thread pointer. */
#define GOROUTINE_TLS_OFFSET (-8)

/* The sp that a signal interrupted, given the top of the alternate stack, or 0. The kernel puts the
 * FPU state there, of a size that varies by CPU, and below it a frame that points to that state. */
static __always_inline __u64 interrupted_sp(__u64 top)
{
	enum {
		SIGNAL_FRAME = 456,
		SP_AT = 168,
		FPU_STATE_AT = 232,
		ALIGNMENT = 64,
		MOST_TRIES = 192
	};
	__u64 state = (top - 512) & ~(__u64)(ALIGNMENT - 1);

	for (int i = 0; i < MOST_TRIES; i++, state -= ALIGNMENT) {
		if (read_user_word(state - SIGNAL_FRAME + FPU_STATE_AT) == state)
			return read_user_word(state - SIGNAL_FRAME + SP_AT);
	}
	return 0;
}

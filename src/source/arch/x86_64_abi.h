/* Layouts that both the BPF program and user space rely on. */
#pragma once

/* A function may keep data this far below its sp, and some CFI points there. */
#define TK_X86_RED_ZONE_SIZE 128

/* Go keeps the running goroutine just below the thread pointer. */
#define TK_X86_GOROUTINE_TLS_OFFSET (-8)
#define TK_X86_CGO_LINK_GOROUTINE_INDEX 1

/* For a signal the kernel pushes the FPU state, of a size that varies by CPU, and below it a frame
 * that points to that state. That pointer is how the frame is found. */
#define TK_X86_FPU_STATE_ALIGNMENT 64
#define TK_X86_FPU_STATE_TO_ITS_POINTER (-224)
#define TK_X86_FPU_STATE_TO_SAVED_SP (-288)

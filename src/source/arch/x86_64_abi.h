/* Layouts that both the BPF program and user space rely on. */
#pragma once

/* Go keeps the running goroutine just below the thread pointer. */
#define TK_GOROUTINE_TLS_OFFSET (-8)

/* glibc and musl keep a thread's table of TLS blocks here. */
#define TK_DTV_TLS_OFFSET 8

/* For a signal the kernel pushes the FPU state, of a size that varies by CPU, and below it a frame
 * that points to that state. That pointer is how the frame is found. */
#define TK_FPU_STATE_ALIGNMENT 64
#define TK_FPU_STATE_TO_ITS_POINTER (-224)
#define TK_FPU_STATE_TO_SAVED_SP (-288)

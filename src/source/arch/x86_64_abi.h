/* Layouts that both the BPF program and user space rely on. */
#pragma once

#include <linux/types.h>

/* A function may keep data this far below its sp, and some CFI points there. */
#define TK_RED_ZONE_SIZE 128

/* Go keeps the running goroutine just below the thread pointer. */
#define TK_GOROUTINE_TLS_OFFSET (-8)

/* What Go's asmcgocall puts on a thread's own stack before it calls C, and where, given the saved
 * sp of that stack. */
struct tk_cgo_link {
	__u64 depth; /* from the top of the goroutine's stack */
	__u64 goroutine_mem_addr;
};

#define TK_CGO_LINK_MEM_ADDR(saved_sp) (((saved_sp) - sizeof(struct tk_cgo_link)) & ~15ULL)

/* glibc and musl keep a thread's table of TLS blocks here. */
#define TK_DTV_TLS_OFFSET 8

/* For a signal the kernel pushes the FPU state, of a size that varies by CPU, and below it a frame
 * that points to that state. That pointer is how the frame is found. */
#define TK_FPU_STATE_ALIGNMENT 64
#define TK_FPU_STATE_TO_ITS_POINTER (-224)
#define TK_FPU_STATE_TO_SAVED_SP (-288)

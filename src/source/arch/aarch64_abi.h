/* Layouts that both the BPF program and user space rely on. */
#pragma once

/* The ABI has none, but Go saves its frame pointer below sp. */
#define TK_A64_RED_ZONE_SIZE 16

/* Go keeps the running goroutine in a register. With cgo it is also the program's first
 * thread-local variable. */
#define TK_A64_GOROUTINE_REG 28
#define TK_A64_GOROUTINE_TLS_OFFSET 16
#define TK_A64_CGO_LINK_GOROUTINE_INDEX 0

/* A signal's frame has at least this size, and more with SVE. It is found by the header of the
 * FPU's state. The offsets are from the frame's start. */
#define TK_A64_SMALLEST_SIGNAL_FRAME 4704
#define TK_A64_SIGNAL_FRAME_TO_REGS 312
#define TK_A64_SIGNAL_FRAME_TO_SP 560
#define TK_A64_SIGNAL_FRAME_TO_FPU_STATE 592
#define TK_A64_FPU_STATE_HEADER 0x21046508001ULL

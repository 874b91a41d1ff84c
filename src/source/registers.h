/* User registers, as the kernel hands them over. Any thread. */
#pragma once

#include "base/reader.h"
#include "process/remote.h"
#include "process/thread.h"
#include "unwind/arch/arch.h"

struct tk_goroutine_start;

/* For sample_regs_user. */
uint64_t tk_perf_regs_mask(void);
/* Reads the registers of such a mask from a sample that was taken on that CPU. */
void tk_read_perf_regs(const struct tk_arch *cpu, struct tk_reader *r, uint64_t mask,
                       struct tk_regs *regs);

/* Reads a struct pt_regs. False if the thread runs 32-bit code. */
bool tk_read_pt_regs(struct tk_reader r, struct tk_regs *regs);

/* Reads what tk_hook_save_regs() has saved. */
void tk_read_hook_regs(struct tk_reader r, struct tk_regs *regs);

/* Reads the ucontext_t that a signal handler is given. It is safe to call there. */
void tk_read_signal_regs(const void *context, struct tk_regs *regs);
/* Whether the signal may have come as the thread returned from a system call or a page fault. It is
 * true for all of those, and for a few others. */
bool tk_signal_may_follow_kernel(const void *context);

/* What a sleeper shows of its registers. The arguments matter where a return address waits in one,
 * as it does in vfork. */
void tk_read_sleep_point_regs(const struct tk_sleep_point *sleep_point, struct tk_regs *regs);

/* The reverse, for a thread that is still in the kernel. The number is negative outside a call. */
struct tk_sleep_point tk_sleep_point_of(const struct tk_regs *regs, long number);

/* The address of a thread's running goroutine, whose start it reads; or 0 and zeros. The thread
 * pointer may be 0. */
uint64_t tk_find_goroutine(const struct tk_remote *remote, const struct tk_regs *regs,
                           uint64_t thread_pointer, struct tk_goroutine_start *goroutine);

/* Reads what a call to C has left on a Go thread's own stack: the goroutine, and how far below the
 * top of its stack it was. */
uint64_t tk_read_cgo_link(const struct tk_remote *remote, uint64_t mem_addr, uint64_t *depth);

/* How far below sp a function may keep its data. A signal handler may call it. */
size_t tk_red_zone_size(void);

/* The sp that the outermost signal frame in this copy of a stack interrupted, or 0. */
uint64_t tk_interrupted_sp(const struct tk_span *stack);

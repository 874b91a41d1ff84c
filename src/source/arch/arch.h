/* What samplers must know about a CPU, and about the kernel's ways on it. Every table compiles on
 * every host, so its numbers and layouts are written out. Any thread, and signal handlers. */
#pragma once

#include "unwind/arch/arch.h"

/* The DWARF number of each word of a struct. */
struct tk_reg_order {
	const uint8_t *at;
	size_t len;
};

#define TK_ORDER(array) \
	{ \
		array, TK_COUNT(array) \
	}
#define TK_SKIPPED_REG UINT8_MAX

struct tk_source_arch {
	const struct tk_arch *unwinding;
	uint64_t perf_mask;
	struct tk_reg_order perf_regs; /* for the bits of that mask */
	struct tk_reg_order pt_regs;
	struct tk_reg_order hook_regs;
	struct tk_reg_order signal_regs;
	size_t signal_regs_offset; /* in a ucontext_t */
	uint8_t argument_regs[6];  /* of a system call */
	size_t red_zone_size;
	/* Go's running goroutine is at this offset from the thread pointer. In Go's own code it is in a
	 * register, unless that is TK_SKIPPED_REG. */
	int goroutine_tls_offset;
	uint8_t goroutine_reg;
	uint8_t cgo_link_goroutine_index;

	bool (*is_32_bit)(struct tk_reader pt_regs);
	/* See source/registers.h. */
	bool (*signal_may_follow_kernel)(const void *context);
	uint64_t (*interrupted_sp)(const struct tk_span *stack);
};

extern const struct tk_source_arch tk_source_x86_64, tk_source_aarch64;

static inline const struct tk_source_arch *tk_source_arch_of(const struct tk_arch *arch)
{
	return arch == tk_source_aarch64.unwinding ? &tk_source_aarch64 : &tk_source_x86_64;
}

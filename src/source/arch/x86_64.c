#include "unwind/arch/x86_64.h"
#include "source/arch/arch.h"
#include "source/arch/x86_64_abi.h"

#define USER_32_BIT_CS 0x23
#define MACHINE_CONTEXT_OFFSET 40

/* From asm/perf_regs.h: all but the flags and the segments. */
static const uint8_t perf_regs[] = {
	TK_X86_RAX, TK_X86_RBX, TK_X86_RCX, TK_X86_RDX, TK_X86_RSI, TK_X86_RDI,
	TK_X86_RBP, TK_X86_RSP, TK_X86_RIP, TK_X86_R8,  TK_X86_R9,  TK_X86_R10,
	TK_X86_R11, TK_X86_R12, TK_X86_R13, TK_X86_R14, TK_X86_R15,
};

static const uint8_t pt_regs[] = {
	TK_X86_R15, TK_X86_R14,     TK_X86_R13, TK_X86_R12,     TK_X86_RBP,     TK_X86_RBX, TK_X86_R11,
	TK_X86_R10, TK_X86_R9,      TK_X86_R8,  TK_X86_RAX,     TK_X86_RCX,     TK_X86_RDX, TK_X86_RSI,
	TK_X86_RDI, TK_SKIPPED_REG, TK_X86_RIP, TK_SKIPPED_REG, TK_SKIPPED_REG, TK_X86_RSP,
};

static const uint8_t hook_regs[] = { TK_X86_RSP, TK_X86_RIP, TK_X86_RBX, TK_X86_RBP,
	                                 TK_X86_R12, TK_X86_R13, TK_X86_R14, TK_X86_R15 };

static const uint8_t signal_regs[] = {
	TK_X86_R8,  TK_X86_R9,  TK_X86_R10, TK_X86_R11, TK_X86_R12, TK_X86_R13,
	TK_X86_R14, TK_X86_R15, TK_X86_RDI, TK_X86_RSI, TK_X86_RBP, TK_X86_RBX,
	TK_X86_RDX, TK_X86_RAX, TK_X86_RCX, TK_X86_RSP, TK_X86_RIP,
};

static bool is_32_bit(struct tk_reader regs)
{
	enum {
		CS_OFFSET = 17 * 8
	};

	return (uint16_t)tk_peek_u32(&regs, CS_OFFSET) == USER_32_BIT_CS;
}

/* `syscall` leaves its return address in rcx. A fault saves the flags with RF set, and so does an
 * interrupt in the middle of a string instruction. */
static bool signal_may_follow_kernel(const void *context)
{
	enum {
		RCX = 14,
		RIP = 16,
		FLAGS = 17,
		RESUME_FLAG = 1 << 16
	};
	uint64_t saved[FLAGS + 1];

	memcpy(saved, (const uint8_t *)context + MACHINE_CONTEXT_OFFSET, sizeof(saved));
	return saved[RCX] == saved[RIP] || saved[FLAGS] & RESUME_FLAG;
}

static uint64_t interrupted_sp(const struct tk_span *stack)
{
	struct tk_memory memory = { stack, 1 };
	uint64_t end = stack->mem_addr + stack->len;
	uint64_t sp = 0;

	for (uint64_t state = stack->mem_addr & -(uint64_t)TK_X86_FPU_STATE_ALIGNMENT;
	     state < end && !(sp && sp - stack->mem_addr >= stack->len);
	     state += TK_X86_FPU_STATE_ALIGNMENT) {
		uint64_t pointer;

		if (tk_memory_read(&memory, state + (uint64_t)TK_X86_FPU_STATE_TO_ITS_POINTER, 8,
		                   &pointer) &&
		    pointer == state)
			tk_memory_read(&memory, state + (uint64_t)TK_X86_FPU_STATE_TO_SAVED_SP, 8, &sp);
	}
	return sp;
}

const struct tk_source_arch tk_source_x86_64 = {
	.unwinding = &tk_arch_x86_64,
	.perf_mask = 0xff01ff,
	.perf_regs = TK_ORDER(perf_regs),
	.pt_regs = TK_ORDER(pt_regs),
	.hook_regs = TK_ORDER(hook_regs),
	.signal_regs = TK_ORDER(signal_regs),
	.signal_regs_offset = MACHINE_CONTEXT_OFFSET,
	.argument_regs = { TK_X86_RDI, TK_X86_RSI, TK_X86_RDX, TK_X86_R10, TK_X86_R8, TK_X86_R9 },
	.red_zone_size = TK_X86_RED_ZONE_SIZE,
	.goroutine_tls_offset = TK_X86_GOROUTINE_TLS_OFFSET,
	.goroutine_reg = TK_SKIPPED_REG,
	.cgo_link_goroutine_index = TK_X86_CGO_LINK_GOROUTINE_INDEX,
	.is_32_bit = is_32_bit,
	.signal_may_follow_kernel = signal_may_follow_kernel,
	.interrupted_sp = interrupted_sp,
};

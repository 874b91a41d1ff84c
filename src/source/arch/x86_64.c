#include "unwind/arch/x86_64.h"
#include "source/arch/registers.h"
#include "source/arch/x86_64_abi.h"

#define USER_32_BIT_CS 0x23
#define MACHINE_CONTEXT_OFFSET 40

static void read_regs(struct tk_reader *r, const uint8_t *order, size_t count, struct tk_regs *regs)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t value = tk_read_u64(r);

		if (order[i] != TK_X86_NO_REG)
			tk_regs_set(regs, order[i], value);
	}
	regs->pc = regs->at[TK_X86_RIP];
}

/* From asm/perf_regs.h: all but the flags and the segments. */
uint64_t tk_perf_regs_mask(void)
{
	return 0xff01ff;
}

void tk_read_perf_regs(struct tk_reader *r, uint64_t mask, struct tk_regs *regs)
{
	static const uint8_t known[] = {
		TK_X86_RAX, TK_X86_RBX, TK_X86_RCX, TK_X86_RDX, TK_X86_RSI, TK_X86_RDI,
		TK_X86_RBP, TK_X86_RSP, TK_X86_RIP, TK_X86_R8,  TK_X86_R9,  TK_X86_R10,
		TK_X86_R11, TK_X86_R12, TK_X86_R13, TK_X86_R14, TK_X86_R15,
	};
	uint8_t order[64];
	size_t count = 0;

	for (; mask; mask &= mask - 1) {
		uint64_t bit = mask & -mask;

		order[count++] = bit & tk_perf_regs_mask()
		                     ? known[__builtin_popcountll(tk_perf_regs_mask() & (bit - 1))]
		                     : TK_X86_NO_REG;
	}
	read_regs(r, order, count, regs);
}

bool tk_read_pt_regs(struct tk_reader r, struct tk_regs *regs)
{
	enum {
		CS_OFFSET = 17 * 8
	};
	static const uint8_t order[] = {
		TK_X86_R15, TK_X86_R14,    TK_X86_R13, TK_X86_R12,    TK_X86_RBP,    TK_X86_RBX, TK_X86_R11,
		TK_X86_R10, TK_X86_R9,     TK_X86_R8,  TK_X86_RAX,    TK_X86_RCX,    TK_X86_RDX, TK_X86_RSI,
		TK_X86_RDI, TK_X86_NO_REG, TK_X86_RIP, TK_X86_NO_REG, TK_X86_NO_REG, TK_X86_RSP,
	};

	read_regs(&r, order, TK_COUNT(order), regs);
	return (uint16_t)tk_peek_u32(&r, CS_OFFSET) != USER_32_BIT_CS;
}

void tk_read_hook_regs(struct tk_reader r, struct tk_regs *regs)
{
	static const uint8_t order[] = { TK_X86_RBX, TK_X86_RBP, TK_X86_R12, TK_X86_R13,
		                             TK_X86_R14, TK_X86_R15, TK_X86_RSP, TK_X86_RIP };

	read_regs(&r, order, TK_COUNT(order), regs);
}

void tk_read_signal_regs(const void *context, struct tk_regs *regs)
{
	static const uint8_t order[] = {
		TK_X86_R8,  TK_X86_R9,  TK_X86_R10, TK_X86_R11, TK_X86_R12, TK_X86_R13,
		TK_X86_R14, TK_X86_R15, TK_X86_RDI, TK_X86_RSI, TK_X86_RBP, TK_X86_RBX,
		TK_X86_RDX, TK_X86_RAX, TK_X86_RCX, TK_X86_RSP, TK_X86_RIP,
	};
	struct tk_reader r = tk_reader_of((const uint8_t *)context + MACHINE_CONTEXT_OFFSET,
	                                  sizeof(order) * sizeof(uint64_t));

	read_regs(&r, order, TK_COUNT(order), regs);
}

/* `syscall` leaves its return address in rcx. A fault saves the flags with RF set, and so does an
 * interrupt in the middle of a string instruction. */
bool tk_signal_may_follow_kernel(const void *context)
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

static const uint8_t argument_regs[] = { TK_X86_RDI, TK_X86_RSI, TK_X86_RDX,
	                                     TK_X86_R10, TK_X86_R8,  TK_X86_R9 };

struct tk_sleep_point tk_sleep_point_of(const struct tk_regs *regs, long number)
{
	struct tk_sleep_point point = { regs->at[TK_X86_RSP], regs->pc, number,
		                            .is_in_call = number >= 0 };

	for (size_t i = 0; i < TK_COUNT(argument_regs); i++)
		point.arguments[i] = regs->at[argument_regs[i]];
	return point;
}

void tk_read_sleep_point_regs(const struct tk_sleep_point *sleep_point, struct tk_regs *regs)
{
	regs->pc = sleep_point->pc;
	tk_regs_set(regs, TK_X86_RSP, sleep_point->sp);
	for (size_t i = 0; sleep_point->is_in_call && i < TK_COUNT(argument_regs); i++)
		tk_regs_set(regs, argument_regs[i], sleep_point->arguments[i]);
}

uint64_t tk_goroutine_slot(uint64_t thread_pointer)
{
	return thread_pointer ? thread_pointer + (uint64_t)TK_GOROUTINE_TLS_OFFSET : 0;
}

uint64_t tk_read_cgo_link(const struct tk_remote *remote, uint64_t mem_addr, uint64_t *depth)
{
	struct tk_cgo_link link;

	tk_remote_read(remote, mem_addr, &link, sizeof(link));
	*depth = link.depth;
	return link.goroutine_mem_addr;
}

uint64_t tk_cgo_link_mem_addr(uint64_t saved_sp)
{
	return TK_CGO_LINK_MEM_ADDR(saved_sp);
}

size_t tk_red_zone_size(void)
{
	return TK_RED_ZONE_SIZE;
}

uint64_t tk_dtv_slot(uint64_t thread_pointer)
{
	return thread_pointer + TK_DTV_TLS_OFFSET;
}

uint64_t tk_interrupted_sp(const struct tk_span *stack)
{
	struct tk_memory memory = { stack, 1 };
	uint64_t end = stack->mem_addr + stack->len;
	uint64_t sp = 0;

	for (uint64_t state = stack->mem_addr & -(uint64_t)TK_FPU_STATE_ALIGNMENT;
	     state < end && !(sp && sp - stack->mem_addr >= stack->len);
	     state += TK_FPU_STATE_ALIGNMENT) {
		uint64_t pointer;

		if (tk_memory_read(&memory, state + (uint64_t)TK_FPU_STATE_TO_ITS_POINTER, 8, &pointer) &&
		    pointer == state)
			tk_memory_read(&memory, state + (uint64_t)TK_FPU_STATE_TO_SAVED_SP, 8, &sp);
	}
	return sp;
}

#include "unwind/arch/aarch64.h"
#include "process/own_memory.h"
#include "source/arch/aarch64_abi.h"
#include "source/arch/arch.h"

#define WORD sizeof(uint64_t)
#define SIGINFO_SIZE 128
#define REGS_OFFSET (TK_A64_SIGNAL_FRAME_TO_REGS - SIGINFO_SIZE)

/* Each of the kernel's structs has them in DWARF's order. */
static const uint8_t all_regs[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
	                                11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
	                                22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };

static const uint8_t hook_regs[] = { TK_A64_SP, TK_A64_PC, 19, 20, 21, 22,        23,
	                                 24,        25,        26, 27, 28, TK_A64_FP, TK_A64_LR };

/* The processor's state follows the pc. */
static bool is_32_bit(struct tk_reader regs)
{
	return tk_peek_u32(&regs, sizeof(all_regs) * WORD) & 0x10;
}

/* A page fault leaves no trace, so any instruction that can cause one counts. */
static bool signal_may_follow_kernel(const void *context)
{
	const uint32_t zero_block = 0xd50b7420; /* dc zva */
	uint32_t words[2] = { 0 };
	uint64_t pc;

	memcpy(&pc, (const uint8_t *)context + REGS_OFFSET + TK_A64_PC * WORD, sizeof(pc));
	tk_own_memory_read(pc - TK_A64_SIZE, (uint8_t *)words, sizeof(words));
	enum tk_a64_op op = tk_a64_decode(words[1]).op;
	return words[0] == TK_A64_SVC || words[1] == TK_A64_SVC || op == TK_A64_LOAD ||
	       op == TK_A64_STORE || (words[1] & ~UINT32_C(31)) == zero_block;
}

static uint64_t interrupted_sp(const struct tk_span *stack)
{
	struct tk_memory memory = { stack, 1 };
	uint64_t sp = 0;

	for (uint64_t frame = stack->mem_addr & -(2 * WORD), header;
	     !(sp && sp - stack->mem_addr >= stack->len) &&
	     tk_memory_read(&memory, frame + TK_A64_SIGNAL_FRAME_TO_FPU_STATE, WORD, &header);
	     frame += 2 * WORD) {
		if (header == TK_A64_FPU_STATE_HEADER)
			tk_memory_read(&memory, frame + TK_A64_SIGNAL_FRAME_TO_SP, WORD, &sp);
	}
	return sp;
}

const struct tk_source_arch tk_source_aarch64 = {
	.unwinding = &tk_arch_aarch64,
	.perf_mask = (UINT64_C(1) << TK_COUNT(all_regs)) - 1,
	.perf_regs = TK_ORDER(all_regs),
	.pt_regs = TK_ORDER(all_regs),
	.hook_regs = TK_ORDER(hook_regs),
	.signal_regs = TK_ORDER(all_regs),
	.signal_regs_offset = REGS_OFFSET,
	.argument_regs = { 0, 1, 2, 3, 4, 5 },
	.red_zone_size = TK_A64_RED_ZONE_SIZE,
	.goroutine_tls_offset = TK_A64_GOROUTINE_TLS_OFFSET,
	.goroutine_reg = TK_A64_GOROUTINE_REG,
	.cgo_link_goroutine_index = TK_A64_CGO_LINK_GOROUTINE_INDEX,
	.is_32_bit = is_32_bit,
	.signal_may_follow_kernel = signal_may_follow_kernel,
	.interrupted_sp = interrupted_sp,
};

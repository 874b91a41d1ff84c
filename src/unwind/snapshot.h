/* What a sampler saw of one thread at one moment: all that the unwinder gets to know. It says which
 * registers and which memory it has. It owns nothing. */
#pragma once

#include <string.h>

#include "object/rule.h"

/* Registers go by their DWARF numbers. */
struct tk_regs {
	uint64_t pc;
	uint64_t known; /* a bit for each of `at` */
	uint64_t at[TK_MAX_REGS];
};

/* A run of the target's memory. */
struct tk_span {
	uint64_t mem_addr;
	const uint8_t *bytes;
	size_t len;
};

struct tk_memory {
	const struct tk_span *spans;
	size_t count;
};

struct tk_addresses {
	const uint64_t *at; /* innermost first */
	size_t len;
};

struct tk_snapshot {
	struct tk_regs regs; /* of user space; none are known if the thread has no user stack */
	struct tk_memory stack;
	struct tk_addresses kernel;
	/* The pc, and the return addresses that the kernel found along the frame pointers. They reach
	 * into stacks that were not copied. */
	struct tk_addresses fp_chain;
	struct tk_span managed;      /* what a runtime's capture recipe gave; aligned, or empty */
	uint64_t goroutine_mem_addr; /* of its struct, whose start was copied with the stack; or 0 */
	uint64_t goroutine_sp; /* where that has left its stack to call C, if that is known; or 0 */
	bool is_at_return;     /* the pc is a return address, as a parked goroutine's is */
	bool is_precise;       /* the instruction at the pc has run, as far as the other registers go */
	bool stack_is_cut;     /* the copy reached the sampler's limit */
	bool is_unreadable;    /* it has a user stack, but we could not get at it */
	bool is_32_bit;
	bool is_kernels_copy; /* of a live thread: one run of at most 64 KiB from sp */
	bool is_chain_only;   /* another tool took it, and fp_chain is all that it has of user space */
};

static inline bool tk_regs_has(const struct tk_regs *regs, uint64_t reg)
{
	return reg < TK_MAX_REGS && regs->known >> reg & 1;
}

static inline void tk_regs_set(struct tk_regs *regs, unsigned reg, uint64_t value)
{
	regs->at[reg] = value;
	regs->known |= UINT64_C(1) << reg;
}

/* Reads an integer of at most 8 bytes. False if it was not copied. */
static inline bool tk_memory_read(const struct tk_memory *memory, uint64_t mem_addr, size_t size,
                                  uint64_t *value)
{
	for (size_t i = 0; i < memory->count; i++) {
		const struct tk_span *span = &memory->spans[i];
		uint64_t offset = mem_addr - span->mem_addr;

		if (offset < span->len && size <= span->len - offset) {
			*value = 0;
			memcpy(value, span->bytes + offset, size);
			return true;
		}
	}
	return false;
}

/* What HotSpot's support must know about each CPU. Any thread. */
#pragma once

#include "runtime/hotspot/interpreter.h"
#include "unwind/arch/arch.h"

/* Of an interpreted frame, in words from its frame pointer. */
#define TK_HOTSPOT_CALLER_SP_SLOT (-1)
#define TK_HOTSPOT_METHOD_SLOT (-3)
#define TK_HOTSPOT_MOST_GUESSES 32

enum tk_hotspot_form {
	TK_FRAME_WHOLE, /* the blob's own frame, perhaps under `offset` more bytes */
	/* The return address is at `offset`. Without saved_fp, a link register has it in place of that.
	 */
	TK_FRAME_BY_SP,
	TK_FRAME_BY_FP,
};

/* What the machine code around an address tells. */
struct tk_hotspot_shape {
	uint8_t form;
	bool saved_fp;     /* with TK_FRAME_BY_SP: it is beside the return address */
	bool follows_call; /* for a return address */
	uint32_t offset;
	uint64_t callee_mem_addr; /* of that call, or 0 if it is not known */
};

/* A caller, or a guess at one. */
struct tk_hotspot_link {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp; /* 0 if unknown */
};

/* Where a frame that is half made may have its caller, the likeliest first. */
struct tk_hotspot_guesses {
	const struct tk_regs *regs;
	const struct tk_memory *stack;
	struct tk_hotspot_link here;
	bool is_return;
	size_t count;
	struct tk_hotspot_link at[TK_HOTSPOT_MOST_GUESSES];
};

struct tk_hotspot_arch {
	const struct tk_arch *cpu;
	uint8_t method_reg;   /* the interpreter's */
	uint8_t bytecode_reg; /* likewise */
	int8_t bytecode_slot;
	int8_t bytecode_slot_of_jdk_8;
	uint32_t most_overlap; /* of an interpreted frame with its caller's, in bytes */

	/* What the code at that address does to its frame. */
	void (*look_ahead)(struct tk_code *code, uint64_t mem_addr, bool is_stub, bool is_return,
	                   struct tk_hotspot_shape *shape);
	/* Where the call before that return address leads, if it has loaded that into a register; or 0.
	 */
	uint64_t (*far_callee)(struct tk_code *code, uint64_t mem_addr);

	/* For an adapter, which moves arguments and has no frame. */
	void (*guess_in_adapter)(struct tk_hotspot_guesses *guesses);
	/* For an entry of the interpreter. False if the frame is made, and so like any other. */
	bool (*guess_in_entry)(struct tk_hotspot_guesses *guesses,
	                       struct tk_hotspot_interpreter *interpreter,
	                       const struct tk_hotspot_entry *entry);
	/* It has none unless an interpreted method is in its last instructions. */
	void (*guess_in_exit)(struct tk_hotspot_guesses *guesses,
	                      struct tk_hotspot_interpreter *interpreter);
};

extern const struct tk_hotspot_arch tk_hotspot_x86_64, tk_hotspot_aarch64;

/* These are for the tables' functions. What is unknown is 0. */
static inline uint64_t tk_hotspot_word(const struct tk_hotspot_guesses *guesses, uint64_t mem_addr)
{
	uint64_t word = 0;

	tk_memory_read(guesses->stack, mem_addr, sizeof(word), &word);
	return word;
}

static inline uint64_t tk_hotspot_reg(const struct tk_hotspot_guesses *guesses, unsigned reg)
{
	return tk_regs_has(guesses->regs, reg) ? guesses->regs->at[reg] : 0;
}

static inline void tk_hotspot_guess(struct tk_hotspot_guesses *guesses, uint64_t pc, uint64_t sp,
                                    uint64_t fp)
{
	if (pc && guesses->count < TK_HOTSPOT_MOST_GUESSES)
		guesses->at[guesses->count++] = (struct tk_hotspot_link){ pc, sp, fp };
}

/* What Ruby's support must know about each CPU. Any thread. */
#pragma once

#include "process/remote.h"
#include "unwind/arch/arch.h"

enum tk_getter_result {
	TK_GETTER_FOUND,
	TK_GETTER_TOO_EARLY, /* a pointer on its way is not set yet */
	TK_GETTER_OBSCURE,
};

/* What a function such as rb_gc_count() returns. */
struct tk_getter {
	uint64_t mem_addr;
	unsigned shift; /* to the right, of what it loads from there */
};

struct tk_ruby_arch {
	/* In the code of YJIT and ZJIT. */
	uint8_t control_frame_reg;
	uint64_t regs_that_jit_keeps;

	/* Reads a function that follows pointers and returns a member, as the CPU would run it. */
	enum tk_getter_result (*read_getter)(const struct tk_remote *remote, uint64_t mem_addr,
	                                     struct tk_getter *getter);
	/* For a struct coroutine_context that is not running. */
	void (*coroutine_regs)(const struct tk_remote *remote, uint64_t mem_addr, struct tk_regs *regs);
};

extern const struct tk_ruby_arch tk_ruby_x86_64, tk_ruby_aarch64;

/* What Ruby's support must know about the CPU. Any thread. */
#pragma once

#include "process/remote.h"
#include "runtime/ruby/recipe.h"
#include "unwind/walk.h"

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

/* Reads a function that follows pointers and returns a member, as the CPU would run it. */
enum tk_getter_result tk_ruby_read_getter(const struct tk_remote *remote, uint64_t mem_addr,
                                          struct tk_getter *getter);

/* The table of TLS blocks of the thread with this pthread_t. */
uint64_t tk_ruby_dtv_of(const struct tk_remote *remote, uint64_t handle);

/* For a struct coroutine_context that is not running. */
void tk_ruby_coroutine_regs(const struct tk_remote *remote, uint64_t mem_addr,
                            struct tk_regs *regs);

/* Steps from YJIT's or ZJIT's code to the interpreter that called it. */
bool tk_ruby_leave_jit(struct tk_walk *walk, const struct tk_module *interpreter,
                       const struct tk_vm_thread *thread, const struct tk_cursor *frame,
                       struct tk_cursor *caller);

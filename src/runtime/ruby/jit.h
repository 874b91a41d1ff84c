/* The machine code that Ruby generates. One thread at a time. */
#pragma once

#include "event/vm_thread.h"
#include "unwind/walk.h"

struct tk_ruby_arch;

/* Steps from YJIT's or ZJIT's code to the interpreter that called it. */
bool tk_ruby_leave_jit(const struct tk_ruby_arch *arch, struct tk_walk *walk,
                       const struct tk_module *interpreter, const struct tk_vm_thread *thread,
                       const struct tk_cursor *frame, struct tk_cursor *caller);

/* What Python's support must know about the CPU. A pthread_t is the thread pointer. Any thread. */
#pragma once

#include "process/remote.h"
#include "runtime/python/recipe.h"
#include "unwind/walk.h"

/* Finds where libc keeps the value of the pthread key that is this thread's state. */
bool tk_python_find_key(const struct tk_remote *remote, uint64_t thread_pointer,
                        uint64_t state_mem_addr, struct tk_python_thread_block *block);

/* Steps from the JIT's code, or a trampoline for perf, to the interpreter that called it. Neither
 * need keep a frame pointer. The loop's frame lies below limit_mem_addr. */
bool tk_python_leave_generated_code(struct tk_walk *walk, const struct tk_module *interpreter,
                                    uint64_t limit_mem_addr, const struct tk_cursor *frame,
                                    struct tk_cursor *caller);

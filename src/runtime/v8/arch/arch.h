/* What V8's support must know about the CPU. All of V8's code keeps a frame pointer once it has a
 * frame, but much of it runs without one. Any thread. */
#pragma once

#include "unwind/walk.h"

/* The rule for the instruction at elf_addr, if the frame pointer is then its caller's. It follows
 * the code onwards, so it can be wrong about an indirect jump, and the caller must be checked. */
bool tk_v8_frameless_rule(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule);

/* Whether this is where the handlers of bytecodes return to the interpreter. */
bool tk_v8_is_interpreter_return(struct tk_code *code, uint64_t elf_addr);

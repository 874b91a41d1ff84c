/* What V8's support must know about each CPU. All of V8's code keeps a frame pointer once it has a
 * frame, but much of it runs without one. Any thread. */
#pragma once

#include "unwind/walk.h"

struct tk_v8_arch {
	/* The rule for the instruction at elf_addr, if the frame pointer is then its caller's. It
	 * follows the code onwards, so it can be wrong about an indirect jump, and the caller must be
	 * checked. */
	bool (*frameless_rule)(struct tk_code *code, uint64_t elf_addr, struct tk_rule *rule);
	/* Whether this is where the handlers of bytecodes return to the interpreter. */
	bool (*is_interpreter_return)(struct tk_code *code, uint64_t elf_addr);
};

extern const struct tk_v8_arch tk_v8_x86_64, tk_v8_aarch64;

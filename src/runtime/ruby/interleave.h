/* Putting control frames among the native frames, in the order of the calls.
 *
 * Each time that C code calls Ruby code, it marks the new control frame and calls rb_vm_exec(). So
 * the marked frames and the frames of that function pair up, and the rest go between them. No
 * symbol is needed: the interpreter's loop is where instructions point, and rb_vm_exec() is its
 * caller. One thread at a time. */
#pragma once

#include "runtime/ruby/ruby.h"

/* A control frame that is to be shown. */
struct tk_ruby_step {
	struct tk_routine *routine;
	uint32_t line;
	uint16_t depth; /* of its frame, from the root; for the caller */
	bool is_entry;
	bool is_c;
	uint64_t function_mem_addr; /* of a C method, or 0 */
};

/* Zeroed but for the first members, it is ready. */
struct tk_ruby_interleaver {
	const struct tk_module *interpreter;
	struct tk_map *cache;
	struct tk_routine *jit; /* stands for generated code */

	TK_VEC(struct tk_ruby_step) steps; /* for the caller to fill, root first; left as they are */
	struct tk_routine *state;          /* likewise; it follows the last step. May be NULL */
	TK_VEC(struct tk_ruby_native) natives;
};

enum tk_interleave_order {
	TK_INTERLEAVE_FROM_ROOT,
	TK_INTERLEAVE_FROM_LEAF, /* one of the two stacks is cut */
	TK_INTERLEAVE_LEAF_ONLY, /* the native frames are another fiber's */
};

void tk_ruby_interleaver_clear(struct tk_ruby_interleaver *interleaver);

/* Notes the function that holds an instruction's handler. */
void tk_ruby_learn_handler(struct tk_ruby_interleaver *interleaver, struct tk_module *module,
                           uint64_t elf_addr);

/* Whether the innermost Ruby code of the unwound stack is compiled. */
bool tk_ruby_runs_jit_code(const struct tk_ruby_interleaver *interleaver,
                           const struct tk_unwinder *unwinder);

/* Adds to the merged frames. False when memory runs out. */
bool tk_ruby_interleave(struct tk_ruby_interleaver *interleaver, struct tk_unwinder *unwinder,
                        enum tk_interleave_order how, struct tk_merged *merged);

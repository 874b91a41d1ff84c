/* Putting Python's frames among the native ones, in the order of the calls.
 *
 * Each time that C code calls Python code, it calls the interpreter's loop. From 3.11 the loop
 * links one of its own variables into the list of frames, so the address of that tells which native
 * frame they follow. Before, each frame has a call of the loop to itself, and the two pair up in
 * order. One thread at a time. */
#pragma once

#include "runtime/python/python.h"

struct tk_python_step {
	struct tk_merged_frame frame;
	uint64_t loop_mem_addr; /* of that variable, in the call that runs it; or 0 */
	size_t after;           /* this many native frames, from the root */
};

/* Zeroed but for the first members, it is ready. */
struct tk_python_interleaver {
	struct tk_module *interpreter;
	const struct tk_python_layout *layout;
	struct tk_map *cache;
	struct tk_routine *generated; /* stands for the interpreter's own generated code */
	struct tk_routine *collector;

	TK_VEC(struct tk_python_step) steps; /* for the caller to fill, root first */
	struct tk_routine *state;            /* likewise; it follows the last step. May be NULL */
};

/* Whether the unwound stack has a call of the loop. */
bool tk_python_is_in_loop(const struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder);

/* Adds to the merged frames. False when memory runs out. */
bool tk_python_interleave(struct tk_python_interleaver *interleaver,
                          const struct tk_unwinder *unwinder, struct tk_merged *merged);

/* The bytecode that interpreted and baseline frames point at, remembered. It does not point at its
 * function, so that comes from the frame's closure. Closures are young, and often stale by the time
 * that they are read: one counts only if it leads back to the bytecode. One thread at a time. */
#pragma once

#include "runtime/v8/functions.h"
#include "runtime/v8/positions.h"

struct tk_v8_bytecode {
	struct tk_age age;
	struct tk_v8_proof proof;
	uint64_t shared;
	struct tk_v8_function *function;
	uint32_t length;
	tk_v8_runs sources;
};

/* `all` is by reference, and starts zeroed. */
size_t tk_v8_bytecodes_sweep(struct tk_map *all, const struct tk_aging *aging);

/* What has been at that address since its proof says, and still was at time_ns; or NULL. */
const struct tk_v8_bytecode *tk_v8_bytecode_at(struct tk_map *all,
                                               struct tk_v8_functions *functions, uint64_t bytecode,
                                               uint64_t closure, uint64_t time_ns);

/* As it is now; or 0. */
uint64_t tk_v8_bytecode_of(struct tk_v8_heap *heap, uint64_t shared);
/* The same for baseline code. */
uint64_t tk_v8_bytecode_of_code(struct tk_v8_heap *heap, const struct tk_v8_object *code);

/* Of a Code. It is what says how to deoptimise it, or its bytecode; its table of positions follows.
 */
static inline int64_t tk_v8_code_data_offset(const struct tk_v8_heap *heap)
{
	return heap->at[TK_V8_CODE_WRAPPER] ? TK_V8_WORD : 2 * TK_V8_WORD;
}

/* The machine code in V8's heaps, remembered. One thread at a time. */
#pragma once

#include "runtime/v8/bytecode.h"

enum tk_v8_code_kind {
	TK_V8_CODE_STUB,
	TK_V8_CODE_REGEXP,
	TK_V8_CODE_BASELINE,
	TK_V8_CODE_OPTIMISED,
};

/* A call that has been inlined. */
struct tk_v8_inlining {
	struct tk_v8_function *function; /* NULL if unknown */
	uint64_t source;                 /* of the call */
};

struct tk_v8_code {
	struct tk_age age;
	uint64_t mem_addr; /* of its first instruction */
	uint64_t size;
	uint64_t holder; /* the object that those are in */
	struct tk_v8_proof proof;
	enum tk_v8_code_kind kind;
	struct tk_v8_function *function; /* if it is optimised; NULL if unknown */
	uint64_t bytecode;               /* if it is baseline */
	tk_v8_runs runs;                 /* for those two, as positions.h has them */
	TK_VEC(struct tk_v8_inlining) inlinings;
};

struct tk_v8_code_slot {
	uint64_t mem_addr;
	struct tk_v8_code *code;
};

/* Zeroed but for the layout, it is empty. */
struct tk_v8_codes {
	const struct tk_v8_layout *layout;
	TK_VEC(struct tk_v8_code_slot) sorted;
	uint64_t holder_map; /* once it is known */
};

size_t tk_v8_codes_sweep(struct tk_v8_codes *codes, const struct tk_aging *aging);

/* The code that has been at that address since its proof says, and still was at time_ns; or NULL.
 * It is valid until the next call. *isolate is the one whose heap that is, or NULL. */
const struct tk_v8_code *tk_v8_code_at(struct tk_v8_codes *codes, struct tk_v8_functions *functions,
                                       uint64_t mem_addr, uint64_t time_ns,
                                       struct tk_v8_isolate **isolate);

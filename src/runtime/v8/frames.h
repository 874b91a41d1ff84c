/* Stepping over the frames of V8's code, and naming them. That code is in its heaps, or is one of
 * its *builtins*, which lie in its binary and have no CFI. One thread at a time. */
#pragma once

#include "runtime/v8/code.h"

enum tk_v8_label {
	TK_V8_UNKNOWN,
	TK_V8_STUB,
	TK_V8_REGEXP,
	TK_V8_WASM,
	TK_V8_GC,
	TK_V8_LABEL_COUNT
};

/* One of the frames that stand for a physical one. */
struct tk_v8_step {
	size_t index;                 /* among the unwinder's */
	struct tk_merged_frame frame; /* with no routine, it is that native frame */
};

struct tk_v8 {
	struct tk_guide guide;
	struct tk_v8_functions functions;
	struct tk_v8_codes codes;
	struct tk_map bytecodes;
	struct tk_map builtin_sites; /* by address, since the unwinder can give its ids out anew */
	TK_TABLE(struct tk_rule) builtin_rules;
	struct tk_map threads; /* to the isolate that each last ran */
	struct tk_routine labels[TK_V8_LABEL_COUNT];
	uint64_t named_count;
	uint64_t unnamed_count;
	/* Of the sample in hand. */
	const struct tk_vm_sample *sample;
	struct tk_v8_isolate *isolate;
	TK_VEC(struct tk_v8_step) steps; /* innermost first */
	struct tk_generated_code running;
	bool has_failed; /* memory ran out */
};

/* For the guide, whose module is V8's. */
enum tk_stop tk_v8_leave(struct tk_guide *guide, struct tk_walk *walk,
                         const struct tk_cursor *cursor, struct tk_cursor *caller);

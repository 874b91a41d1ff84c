/* From a snapshot to its frames. The method is chosen frame by frame, and each caller is checked
 * before it is believed. Of a process it reads only code that no binary holds. One thread at a
 * time. */
#pragma once

#include "unwind/sites.h"
#include "unwind/step.h"

struct tk_unwound {
	uint32_t site;
	uint64_t mem_addr; /* the pc, or the return address */
	uint64_t sp;       /* 0 if unknown */
};

struct tk_unwinder {
	struct tk_sites sites;
	TK_VEC(struct tk_unwound) frames; /* of the last snapshot, innermost first */
	struct tk_map reaches;            /* from a pair of sites to an enum tk_reach, plus 1 */
	struct tk_map dispatches; /* from a site to the rule that its callee jumps away with, plus 1 */
	struct tk_map callers;    /* that functions have had in precise snapshots */
};

struct tk_walk;
struct tk_cursor;
struct tk_generated;

/* What a language runtime can tell about a stack. It is the first member of a struct of its own. */
struct tk_guide {
	uint64_t stack_start_mem_addr; /* of a coroutine's stack, or 0 */
	/* Memory that is known to hold its code, whatever the mappings say; may be empty. */
	uint64_t code_mem_addr;
	uint64_t code_size;
	/* Finds the caller of code that no file backs. TK_STOP_UNKNOWN_CODE leaves it to the frame
	 * pointer. */
	enum tk_stop (*leave_generated_code)(struct tk_guide *guide, struct tk_walk *walk,
	                                     const struct tk_cursor *frame, struct tk_cursor *caller);
	/* That is also asked about the code in this binary that has no CFI; may be NULL. */
	const struct tk_module *module;
	/* For code at that address which it has left alone, or whose file cannot be read. May be NULL,
	 * or give that. */
	struct tk_generated *(*generated_at)(struct tk_guide *guide, uint64_t mem_addr);
};

/* False when memory runs out. */
bool tk_unwinder_init(struct tk_unwinder *unwinder, const struct tk_arch *arch);
/* Turns to another CPU, before its first snapshot. */
void tk_unwinder_use(struct tk_unwinder *unwinder, const struct tk_arch *arch);
void tk_unwinder_clear(struct tk_unwinder *unwinder);

/* Fills unwinder->frames, and returns why there are no more. The guide may be NULL. */
enum tk_stop tk_unwind(struct tk_unwinder *unwinder, const struct tk_space *space,
                       const struct tk_snapshot *snapshot, struct tk_guide *guide);

/* The frame that stands at the root of such a stack, or NULL for a complete one. */
const char *tk_stop_label(enum tk_stop stop);

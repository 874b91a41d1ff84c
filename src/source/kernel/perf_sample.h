/* The parts of a PERF_RECORD_SAMPLE that make a snapshot, from a ring or from a file. Any thread.
 */
#pragma once

#include "event/event.h"
#include "unwind/arch/arch.h"

/* Addresses of 8 bytes each, innermost first. */
struct tk_perf_chain {
	struct tk_reader kernel;
	struct tk_reader user;
	uint64_t cookie; /* by which a later record gives the user frames; or 0 */
};

struct tk_perf_chain tk_perf_read_chain(struct tk_reader *r);

/* Reads the user registers of that mask and the stack that follows them. NULL if they are damaged,
 * which r says, or if memory runs out. */
struct tk_event *tk_perf_read_snapshot(struct tk_reader *r, const struct tk_perf_chain *chain,
                                       const struct tk_arch *arch, uint64_t regs_mask);

/* For a sample without a copy of the stack. NULL when memory runs out. */
struct tk_event *tk_perf_chain_snapshot(const struct tk_perf_chain *chain);

/* Finding the caller of code that has no file to read, and whose runtime does not tell. Such code
 * need not keep a frame pointer. One thread at a time. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "object/rule.h"
#include "process/remote.h"

/* What is known of such code in one process. Zeroed but for the remote, it is empty. */
struct tk_generated {
	struct tk_remote remote;
	uint64_t since_ns;
	struct tk_map known; /* by address: see generated.c */
	TK_TABLE(struct tk_rule) rules;
};

void tk_generated_clear(struct tk_generated *generated);

/* Code can be replaced, so what was learnt of it is forgotten now and then. mem_addr is some of it.
 */
void tk_generated_age(struct tk_generated *generated, uint64_t mem_addr, uint64_t time_ns);

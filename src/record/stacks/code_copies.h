/* Keeps the machine code that JIT compilers made for the hottest functions, for `--asm`. The code
 * can be patched or replaced at any time. So a copy counts only if it is found unchanged after a
 * later sample in the same function. One thread at a time. */
#pragma once

#include "runtime/runtime.h"

/* Zeroed, it is empty. */
struct tk_code_copies {
	struct tk_map pieces; /* by their keys */
	size_t kept_bytes;
};

void tk_code_copies_clear(struct tk_code_copies *copies);

/* For a sample in that code, of all_ticks so far. It adds to the profile once the code is hot. */
void tk_code_copies_count(struct tk_code_copies *copies, struct tk_profile *profile, pid_t pid,
                          const struct tk_generated_code *code, uint64_t all_ticks);

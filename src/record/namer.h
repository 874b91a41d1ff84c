/* The third stage: gives each new location its function, lines and inlined frames. It can be slow,
 * and holds nothing else up. One thread at a time. */
#pragma once

#include "object/symbolizer.h"
#include "record/ledger.h"
#include "sampler/kernel_names.h"

/* Zeroed but for the ledger and the kernel, it is ready. */
struct tk_namer {
	struct tk_ledger *ledger;
	size_t named;                               /* the id of the last location that was looked at */
	TK_VEC(struct tk_symbolizer *) symbolizers; /* by binary id */
	struct tk_kernel_names kernel;
};

void tk_namer_clear(struct tk_namer *namer);

/* Names all locations that there are so far, and turns damage to binaries into warnings. */
void tk_namer_catch_up(struct tk_namer *namer);

/* Adds a naming for the location, from what tk_symbolizer_look_up() gave. */
void tk_add_naming(struct tk_profile *profile, uint32_t location,
                   const struct tk_source_frames *frames, uint64_t start_elf_addr);

/* The third stage: gives each new location its function, lines and inlined frames. It can be slow,
 * and holds nothing else up. One thread at a time. */
#pragma once

#include "base/map.h"
#include "object/symbolizer.h"
#include "record/live_profile.h"
#include "record/names/digester.h"
#include "source/kernel/kernel_names.h"

struct tk_named_binary {
	struct tk_symbolizer *symbolizer; /* may be NULL */
	uint64_t used_number;             /* of the last live profile that needed it */
};

/* A symbolizer is freed once this many live profiles in a row have had no use for it. */
#define TK_NAMER_IDLE_PROFILES 5

/* Zeroed but for the live profile and the kernel, it is ready. */
struct tk_namer {
	struct tk_live_profile *live;
	/* Set for a second namer, which follows this one and improves on it with downloaded files. */
	const struct tk_namer *leader;
	struct tk_digester *digester; /* for a second namer to run after each round; or NULL */
	bool is_offline;              /* so a second namer downloads nothing */
	size_t named_samples;         /* the index of the first that may lack a name */
	size_t named;                 /* the id of the last location that was looked at */
	struct tk_map binaries;       /* by their modules' ids */
	struct tk_kernel_names kernel;
	struct tk_downloads downloads;
};

void tk_namer_clear(struct tk_namer *namer);

/* Names all locations that there are so far, and turns damage to binaries into warnings. A second
 * namer also releases the hold that each location has on its module. From a live profile that the
 * stage before has left, it moves on to the next. */
void tk_namer_catch_up(struct tk_namer *namer);

/* Adds a naming for the location, from what tk_symbolizer_look_up() gave. */
void tk_add_naming(struct tk_profile *profile, uint32_t location,
                   const struct tk_source_frames *frames, uint64_t start_elf_addr);

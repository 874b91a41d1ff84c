/* What a recorder has learnt about binaries, kept for the next. A process that samples itself again
 * and again then reads no table twice. One recorder at a time. */
#pragma once

#include "process/modules.h"
#include "record/names/digester.h"
#include "unwind/unwind.h"

/* Zeroed, it is empty. It lasts as long as the process. */
struct tk_record_cache {
	struct tk_modules *modules;
	struct tk_map capture_cache;
	struct tk_map unwind_cache;
	struct tk_unwinder unwinder;
	struct tk_map named_binaries;
	struct tk_digest_cache digests;
};

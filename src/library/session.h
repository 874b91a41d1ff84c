/* The one recording that a process can make of itself, for the C API and for the gem. Any thread,
 * but no signal handler. A forked child has none. */
#pragma once

#include "record/options.h"
#include "store/roller.h"

#define TK_SESSION_MOST_HZ 10000

/* Zeroed but for the descriptor, it is the default. What it points at is needed only
 * until the start has returned. */
struct tk_session_options {
	int fd; /* borrowed until the stop; the recording is also appended to it, unless it is -1 */
	const struct tk_sampler *sampler; /* NULL for the signal sampler */
	/* Beside the sampler's, and that of notes.h. */
	struct tk_source_choice sources[TK_MOST_FURTHER_SOURCES - 1];
	size_t source_count;
	const struct tk_alloc_options
		*alloc; /* borrowed until the stop; NULL for no samples of memory */
	enum tk_mode mode;
	uint64_t frequency_hz;
	const char *target;
	tk_mem_addrs owners;      /* as for the recorder */
	bool needs_recipe;        /* without a runtime that has one, it fails with ENOTSUP */
	bool avoids_signal_stack; /* as for the sampler */

	/* If there is a folder, the recordings roll into it, and none is kept. */
	const char *folder;
	uint64_t interval_ns;
	uint64_t max_age_ns;
	uint64_t max_bytes;
	const char *const *labels;
};

bool tk_session_start(const struct tk_session_options *options, struct tk_error *err);

/* The profile is for the caller to free, and NULL for a folder. */
bool tk_session_stop(struct tk_profile **profile, struct tk_error *err);

/* Reading the recordings of a store, which may be growing or be deleted meanwhile. Any thread. */
#pragma once

#include "format/format.h"
#include "store/store.h"

/* From since_unix_ns up to until_unix_ns. 0 leaves that end open. */
struct tk_period {
	uint64_t since_unix_ns;
	uint64_t until_unix_ns;
};

/* Whether the recording may have samples in it. */
bool tk_period_touches(struct tk_period period, const struct tk_store_entry *entry);

/* Keeps the samples within the period, and starts the profile no earlier than that. It must have a
 * time of day. */
bool tk_profile_clip(struct tk_profile *profile, struct tk_period period, struct tk_error *err);

/* Takes what tk_store_open_file() gave, with errno as that left it. A recording that is gone, or
 * has only just been made, is unfinished and empty. */
enum tk_read_result tk_store_read_one(int fd, struct tk_profile *empty, struct tk_error *err);

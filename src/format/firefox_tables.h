/* The tables of stacks, frames and functions in the Firefox Profiler's processed format. Each
 * thread has its own up to version 59, and later they share one set. One thread per profile. */
#pragma once

#include "format/json_profiles.h"

#define TK_FIREFOX_NEWEST 75

/* Zeroed, it is empty. */
struct tk_firefox_tables {
	const struct tk_json *strings;
	tk_reals source_files;   /* these are always shared */
	TK_VEC(uint32_t) stacks; /* the profile's, by the file's index */
};

/* Replaces them with those of `owner`, which is a thread or the object "shared". */
bool tk_firefox_tables_read(struct tk_firefox_tables *tables, const struct tk_json_reading *in,
                            const struct tk_json *owner, struct tk_error *err);
void tk_firefox_tables_clear(struct tk_firefox_tables *tables);

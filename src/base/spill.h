/* Bytes that are added in order and then read in place. A few stay in memory. Many go to a nameless
 * file in $TMPDIR or /var/tmp, which is mapped: only the pages that are read take memory, and
 * nobody else can truncate it. One thread at a time. */
#pragma once

#include "base/buffer.h"

/* Zeroed, it is empty. */
struct tk_spill {
	struct tk_buffer tail; /* for the owner to add to */
	size_t stored;         /* the bytes before those */
	int fd;                /* only if some are stored */
	uint8_t *mapped;
	bool stays_in_memory;
};

void tk_spill_clear(struct tk_spill *spill);

static inline size_t tk_spill_len(const struct tk_spill *spill)
{
	return spill->stored + spill->tail.len;
}

/* To be called after each addition. Where no file can be written, all stays in memory. */
bool tk_spill_relieve(struct tk_spill *spill, struct tk_error *err);

/* All the bytes, which may be changed, until tk_spill_clear(). No more can be added. NULL on
 * failure. */
uint8_t *tk_spill_finish(struct tk_spill *spill, struct tk_error *err);

/* Gives back the memory of the pages that have been read. Changes beyond the first may be undone.
 */
void tk_spill_release_pages(const struct tk_spill *spill);

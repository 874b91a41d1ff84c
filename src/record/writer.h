/* Appends to a recording while it grows. What a write could not take is kept, and tried again with
 * the next, so a disk that was full for a while loses nothing. One thread at a time. */
#pragma once

#include "format/tkb.h"
#include "record/live_profile.h"

/* Zeroed but for the first two members, it is ready. */
struct tk_writer {
	struct tk_live_profile *live;
	int fd; /* borrowed */
	struct tk_tkb_cursor cursor;
	struct tk_buffer unwritten;
	bool has_header;
};

void tk_writer_clear(struct tk_writer *writer);

/* Writes the rows that are new. False, with errno set, if some are left unwritten. */
bool tk_writer_flush(struct tk_writer *writer, bool last);

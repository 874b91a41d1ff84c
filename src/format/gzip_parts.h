/* A stream that compresses what is written to it in parts, each a whole gzip member, so that a long
 * text never lies in memory. One thread at a time. */
#pragma once

#include "base/buffer.h"

/* Zeroed but for the first three, it is ready. */
struct tk_gzip_parts {
	size_t part_size; /* before compression. SIZE_MAX gives one part. */
	void (*write)(FILE *out, const struct tk_buffer *part, size_t index);
	FILE *out;
	bool is_abandoned; /* so the last part is not to be written */
	struct tk_buffer plain;
	size_t count;
};

#define TK_GZIP_PART_SIZE ((size_t)4 << 20)

/* NULL when memory runs out. tk_buffer_close() writes the last part, and frees all. */
FILE *tk_gzip_parts_open(struct tk_gzip_parts *parts);

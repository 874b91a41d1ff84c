/* Interning for byte strings that are looked up millions of times. They lie back to back, each with
 * a number and a link for its owner to use. A zeroed set is empty. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"

struct tk_blob {
	uint64_t value; /* these two start as 0 */
	uint32_t link;
	uint32_t len;
	char bytes[]; /* a NUL follows them */
};

struct tk_blobs {
	struct tk_buffer arena;
	struct tk_map ids; /* by hash */
};

void tk_blobs_clear(struct tk_blobs *blobs);

/* Its id, or 0 when memory runs out. */
uint32_t tk_blobs_intern(struct tk_blobs *blobs, const void *bytes, size_t len);
/* Its id, or 0 if it is not there. */
uint32_t tk_blobs_find(const struct tk_blobs *blobs, const void *bytes, size_t len);

/* Valid until the next is added. */
static inline struct tk_blob *tk_blob_at(const struct tk_blobs *blobs, uint32_t id)
{
	return (struct tk_blob *)(blobs->arena.data + (id - 1) * sizeof(uint64_t));
}

/* The id that was handed out after this one, or the first for 0. 0 at the end. */
uint32_t tk_blobs_next(const struct tk_blobs *blobs, uint32_t id);

#include "base/blobs.h"

void tk_blobs_clear(struct tk_blobs *blobs)
{
	tk_buffer_clear(&blobs->arena);
	tk_map_clear(&blobs->ids);
}

static size_t words_for(size_t len)
{
	return (sizeof(struct tk_blob) + len) / sizeof(uint64_t) + 1;
}

/* Leaves *key at a free one, if it is not there. */
static uint32_t look_up(const struct tk_blobs *blobs, const void *bytes, size_t len, uint64_t *key)
{
	*key = tk_hash_bytes(bytes, len);
	for (uint32_t id; (id = (uint32_t)tk_map_get(&blobs->ids, *key)); ++*key) {
		const struct tk_blob *blob = tk_blob_at(blobs, id);

		if (blob->len == len && memcmp(blob->bytes, bytes, len) == 0)
			return id;
	}
	return 0;
}

uint32_t tk_blobs_find(const struct tk_blobs *blobs, const void *bytes, size_t len)
{
	uint64_t key;

	return look_up(blobs, bytes, len, &key);
}

uint32_t tk_blobs_intern(struct tk_blobs *blobs, const void *bytes, size_t len)
{
	uint64_t key;
	uint64_t id = look_up(blobs, bytes, len, &key);

	if (id)
		return (uint32_t)id;
	id = blobs->arena.len / sizeof(uint64_t) + 1;
	if (id > INT32_MAX || len > INT32_MAX ||
	    !tk_buffer_extend(&blobs->arena, words_for(len) * sizeof(uint64_t)))
		return 0;
	struct tk_blob *blob = tk_blob_at(blobs, (uint32_t)id);
	*blob = (struct tk_blob){ .len = (uint32_t)len };
	memcpy(blob->bytes, bytes, len);
	blob->bytes[len] = '\0';
	return tk_map_put(&blobs->ids, key, id) ? (uint32_t)id : 0;
}

uint32_t tk_blobs_next(const struct tk_blobs *blobs, uint32_t id)
{
	size_t words = id ? id - 1 + words_for(tk_blob_at(blobs, id)->len) : 0;

	return words * sizeof(uint64_t) < blobs->arena.len ? (uint32_t)words + 1 : 0;
}

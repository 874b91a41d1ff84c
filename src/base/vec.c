#include "base/vec.h"

#include <string.h>

#include "base/util.h"

bool tk_raw_vec_reserve(struct tk_raw_vec *vec, size_t count, size_t item_size)
{
	if (count <= vec->cap)
		return true;
	size_t cap = TK_MAX(count, vec->cap + vec->cap / 2 + 8);
	void *grown = reallocarray(vec->at, cap, item_size);
	if (!grown)
		return false;
	vec->at = grown;
	vec->cap = cap;
	return true;
}

bool tk_raw_vec_resize(struct tk_raw_vec *vec, size_t len, size_t item_size)
{
	if (!tk_raw_vec_reserve(vec, len, item_size))
		return false;
	if (len > vec->len)
		memset((char *)vec->at + vec->len * item_size, 0, (len - vec->len) * item_size);
	vec->len = len;
	return true;
}

void tk_raw_vec_sort(struct tk_raw_vec *vec, size_t item_size,
                     int (*compare)(const void *, const void *))
{
	if (vec->len > 1)
		qsort(vec->at, vec->len, item_size, compare);
}

static uint64_t key_of(const void *items, size_t item_size, size_t index)
{
	uint64_t key;

	memcpy(&key, (const char *)items + index * item_size, sizeof(key));
	return key;
}

/* One pass of a radix sort, on the key's byte at `shift`. */
static void distribute(const struct tk_raw_vec *from, char *to, size_t item_size, unsigned shift)
{
	size_t starts[257] = { 0 };

	for (size_t i = 0; i < from->len; i++)
		starts[(key_of(from->at, item_size, i) >> shift & 0xff) + 1]++;
	for (size_t byte = 1; byte < 256; byte++)
		starts[byte] += starts[byte - 1];
	for (size_t i = 0; i < from->len; i++) {
		size_t slot = starts[key_of(from->at, item_size, i) >> shift & 0xff]++;

		memcpy(to + slot * item_size, (const char *)from->at + i * item_size, item_size);
	}
}

bool tk_raw_vec_sort_by_key(struct tk_raw_vec *vec, size_t item_size)
{
	uint64_t differing_bits = 0;
	bool sorted = true;

	for (size_t i = 1; i < vec->len; i++) {
		uint64_t before = key_of(vec->at, item_size, i - 1);
		uint64_t key = key_of(vec->at, item_size, i);

		differing_bits |= before ^ key;
		sorted &= before <= key;
	}
	if (sorted)
		return true;
	void *spare = malloc(vec->len * item_size);
	if (!spare)
		return false;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(differing_bits >> shift & 0xff))
			continue;
		distribute(vec, spare, item_size, shift);
		void *filled = spare;
		spare = vec->at;
		vec->at = filled;
	}
	vec->cap = vec->len;
	free(spare);
	return true;
}

size_t tk_raw_vec_rank(const struct tk_raw_vec *vec, size_t item_size, uint64_t key)
{
	size_t low = 0;
	size_t high = vec->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (key_of(vec->at, item_size, middle) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void tk_vec_clear(void *vec)
{
	struct tk_raw_vec *raw = vec;

	free(raw->at);
	*raw = (struct tk_raw_vec){ 0 };
}

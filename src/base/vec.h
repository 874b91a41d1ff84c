/* A growable array of one type. A zeroed vector is empty. Growth moves the items, so hold indexes
 * and not pointers across a push. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tk_raw_vec {
	void *at;
	size_t len;
	size_t cap;
};

/* `raw` comes first and is the same bytes without the type. */
#define TK_VEC(type) \
	union { \
		struct tk_raw_vec raw; \
		struct { \
			type *at; /* NOLINT(bugprone-macro-parentheses) */ \
			size_t len; \
			size_t cap; \
		}; \
	}

bool tk_raw_vec_reserve(struct tk_raw_vec *vec, size_t count, size_t item_size);
bool tk_raw_vec_resize(struct tk_raw_vec *vec, size_t len, size_t item_size);
void tk_raw_vec_sort(struct tk_raw_vec *vec, size_t item_size,
                     int (*compare)(const void *, const void *));
bool tk_raw_vec_sort_by_key(struct tk_raw_vec *vec, size_t item_size);
size_t tk_raw_vec_rank(const struct tk_raw_vec *vec, size_t item_size, uint64_t key);

/* Frees the items of any TK_VEC. Fits tk_auto(). */
void tk_vec_clear(void *vec);

/* These are false when memory runs out, and leave the vector as it was. */
#define tk_vec_reserve(vec, count) tk_raw_vec_reserve(&(vec)->raw, count, sizeof(*(vec)->at))
/* New items are zeroed. */
#define tk_vec_resize(vec, len) tk_raw_vec_resize(&(vec)->raw, len, sizeof(*(vec)->at))
#define tk_vec_push(vec, ...) \
	(((vec)->len < (vec)->cap || tk_vec_reserve(vec, (vec)->len + 1)) && \
	 ((vec)->at[(vec)->len] = (__VA_ARGS__), (vec)->len++, true))

#define tk_vec_sort(vec, compare) tk_raw_vec_sort(&(vec)->raw, sizeof(*(vec)->at), compare)

/* For items whose first member is a uint64_t key: a stable sort in linear time, and the number of
 * sorted items with a key that is at most `key`. */
#define tk_vec_sort_by_key(vec) tk_raw_vec_sort_by_key(&(vec)->raw, sizeof(*(vec)->at))
#define tk_vec_rank(vec, key) tk_raw_vec_rank(&(vec)->raw, sizeof(*(vec)->at), key)

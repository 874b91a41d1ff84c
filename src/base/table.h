/* Interning: equal rows, or equal strings, get the same 32-bit id. Id 0 is the zeroed row or the
 * empty string. A zeroed table is empty. One thread at a time. */
#pragma once

#include "base/vec.h"

/* Built on demand, so rows may also be pushed like those of a vector, at no cost. */
struct tk_index {
	uint64_t *slots; /* 32 bits of hash above an id */
	size_t cap;
	size_t indexed;
};

struct tk_raw_table {
	struct tk_raw_vec rows;
	struct tk_index index;
};

/* A TK_VEC with an index. Rows are compared as bytes, so their type must have no padding. */
#define TK_TABLE(type) \
	union { \
		struct tk_raw_table table; \
		TK_VEC(type); \
	}

uint32_t tk_raw_table_intern(struct tk_raw_table *table, const void *row, size_t row_size);

/* The id of *row, which must not be all zeros, or 0 when memory runs out. */
#define tk_table_intern(t, row) \
	tk_raw_table_intern(&(t)->table, 1 ? (row) : (t)->at, sizeof(*(t)->at))

/* Frees any TK_TABLE. Fits tk_auto(). */
void tk_table_clear(void *table);

struct tk_strings {
	TK_TABLE(char *) texts;
};

void tk_strings_clear(struct tk_strings *strings);

/* The id of the first len bytes of text, up to a NUL. 0 if that is none, or memory runs out. */
uint32_t tk_strings_intern(struct tk_strings *strings, const char *text, size_t len);

/* The number of ids in use, 0 included. */
static inline size_t tk_strings_count(const struct tk_strings *strings)
{
	return strings->texts.len ? strings->texts.len : 1;
}

/* Valid until tk_strings_clear(). */
static inline const char *tk_strings_get(const struct tk_strings *strings, uint32_t id)
{
	return id ? strings->texts.at[id] : "";
}

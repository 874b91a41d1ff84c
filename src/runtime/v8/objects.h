/* Reading V8's objects from outside. A reference to one is its address plus 1. A small integer, or
 * Smi, is the upper half of a word. Objects move and die meanwhile, so each count has a limit, and
 * a result needs a proof from isolates.h before it is shown. One thread at a time. */
#pragma once

#include "base/map.h"
#include "process/remote.h"
#include "runtime/v8/layout.h"

#define TK_V8_WORD 8
#define TK_V8_NO_TYPE UINT32_MAX

/* Zeroed but for the first two, it is ready. */
struct tk_v8_heap {
	const int32_t *at; /* of a layout */
	struct tk_remote remote;
	struct tk_map types; /* plus 1, by map. The maps that matter here never move */
};

/* The first bytes of an object. */
struct tk_v8_object {
	uint32_t type;
	uint8_t bytes[96];
};

typedef TK_VEC(uint16_t) tk_v8_text;

static inline bool tk_v8_is_reference(uint64_t word)
{
	return word % TK_V8_WORD == 1;
}

static inline int32_t tk_v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* 0 beyond the bytes. */
static inline uint64_t tk_v8_member(const struct tk_v8_object *object, int64_t offset)
{
	uint64_t word = 0;

	if (offset >= 0 && (uint64_t)offset <= sizeof(object->bytes) - sizeof(word))
		memcpy(&word, object->bytes + offset, sizeof(word));
	return word;
}

/* Its type is TK_V8_NO_TYPE if that is no object. */
struct tk_v8_object tk_v8_load(struct tk_v8_heap *heap, uint64_t reference);
bool tk_v8_is(const struct tk_v8_heap *heap, const struct tk_v8_object *object,
              enum tk_v8_value type);
uint32_t tk_v8_type_of_map(struct tk_v8_heap *heap, uint64_t map);
uint64_t tk_v8_field(const struct tk_v8_heap *heap, uint64_t reference, int64_t offset);

/* These add to `out`, and are false if that is no such object. An array of words gives its bytes.
 */
bool tk_v8_add_byte_array(struct tk_v8_heap *heap, uint64_t array, struct tk_buffer *out);
bool tk_v8_add_elements(struct tk_v8_heap *heap, uint64_t array, int64_t offset,
                        size_t element_size, struct tk_buffer *out);
bool tk_v8_add_text(struct tk_v8_heap *heap, uint64_t string, tk_v8_text *out);
bool tk_v8_add_utf8(struct tk_v8_heap *heap, uint64_t string, struct tk_buffer *out);

void tk_v8_encode(const uint16_t *units, size_t count, struct tk_buffer *out);

#include "runtime/v8/objects.h"

#include "base/text.h"

#define MOST_TYPES 4096
#define MOST_ARRAY_BYTES (16 * TK_MIB)
#define LONGEST_TEXT (64 * TK_MIB)
#define LONGEST_NAME (4 * TK_KIB)
#define MOST_PARTS 4096

/* From src/objects/string.h and instance-type.h. */
enum {
	ARRAY_LENGTH = 8,
	ARRAY_START = 16,
	STRING_LENGTH = 12,
	STRING_FIRST = 16,
	STRING_SECOND = 24, /* or the offset of a slice, or the address of external text */

	FORM = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	IS_ONE_BYTE = 8,
	IS_UNCACHED = 16,
};

uint64_t tk_v8_field(const struct tk_v8_heap *heap, uint64_t reference, int64_t offset)
{
	return tk_v8_is_reference(reference)
	           ? tk_remote_word(&heap->remote, reference - 1 + (uint64_t)offset)
	           : 0;
}

/* The map of every map is its own. */
uint32_t tk_v8_type_of_map(struct tk_v8_heap *heap, uint64_t map)
{
	uint64_t known = tk_map_get(&heap->types, map);
	uint64_t meta = known ? 0 : tk_v8_field(heap, map, 0);

	if (known)
		return (uint32_t)known - 1;
	if (!meta || tk_v8_field(heap, meta, 0) != meta)
		return TK_V8_NO_TYPE;
	uint16_t type = (uint16_t)tk_v8_field(heap, map, heap->at[TK_V8_MAP_TYPE]);
	if (heap->types.len < MOST_TYPES)
		tk_map_put(&heap->types, map, type + 1U);
	return type;
}

struct tk_v8_object tk_v8_load(struct tk_v8_heap *heap, uint64_t reference)
{
	struct tk_v8_object object = { TK_V8_NO_TYPE };

	if (tk_v8_is_reference(reference) &&
	    heap->remote.read(&heap->remote, reference - 1, object.bytes, sizeof(object.bytes)))
		object.type = tk_v8_type_of_map(heap, tk_v8_member(&object, 0));
	return object;
}

bool tk_v8_is(const struct tk_v8_heap *heap, const struct tk_v8_object *object,
              enum tk_v8_value type)
{
	return heap->at[type] && object->type == (uint32_t)heap->at[type];
}

static bool add_bytes(const struct tk_v8_heap *heap, uint64_t mem_addr, uint64_t len,
                      struct tk_buffer *out)
{
	void *start = len && len <= MOST_ARRAY_BYTES ? tk_buffer_extend(out, len) : NULL;

	return !len || (start && tk_remote_read(&heap->remote, mem_addr, start, len));
}

bool tk_v8_add_elements(struct tk_v8_heap *heap, uint64_t array, int64_t offset,
                        size_t element_size, struct tk_buffer *out)
{
	uint64_t length = (uint32_t)tk_v8_smi(tk_v8_field(heap, array, ARRAY_LENGTH));

	return length && add_bytes(heap, array - 1 + (uint64_t)offset, length * element_size, out);
}

bool tk_v8_add_byte_array(struct tk_v8_heap *heap, uint64_t array, struct tk_buffer *out)
{
	struct tk_v8_object object = tk_v8_load(heap, array);

	return (tk_v8_is(heap, &object, TK_V8_TYPE_BYTES) ||
	        tk_v8_is(heap, &object, TK_V8_TYPE_TRUSTED_BYTES)) &&
	       add_bytes(heap, array - 1 + ARRAY_START,
	                 (uint32_t)tk_v8_smi(tk_v8_member(&object, ARRAY_LENGTH)), out);
}

/* A run of a string. */
struct part {
	uint64_t string;
	uint64_t start;
	uint64_t len;
};

/* Narrow characters are read into the second half of their room, and widened from there. */
static bool add_flat(const struct tk_v8_heap *heap, uint64_t mem_addr, size_t width,
                     struct part part, tk_v8_text *out)
{
	if (!tk_vec_reserve(out, out->len + part.len))
		return false;
	uint16_t *units = out->at + out->len;
	uint8_t *bytes = (uint8_t *)units + (width == 1 ? part.len : 0);
	if (!tk_remote_read(&heap->remote, mem_addr + part.start * width, bytes, part.len * width))
		return false;
	for (size_t i = 0; width == 1 && i < part.len; i++)
		units[i] = bytes[i];
	out->len += part.len;
	return true;
}

static uint32_t length_of(const struct tk_v8_heap *heap, uint64_t string)
{
	return (uint32_t)tk_v8_field(heap, string, STRING_LENGTH);
}

typedef TK_VEC(struct part) parts;

/* Adds its text, or pushes the parts that it is made of. */
static bool open_part(struct tk_v8_heap *heap, struct part part, parts *rest, tk_v8_text *out)
{
	struct tk_v8_object string = tk_v8_load(heap, part.string);
	uint64_t first = tk_v8_member(&string, STRING_FIRST);
	uint64_t second = tk_v8_member(&string, STRING_SECOND);
	size_t width = string.type & IS_ONE_BYTE ? 1 : 2;

	if (string.type >= (uint32_t)heap->at[TK_V8_FIRST_NON_STRING] ||
	    part.start + part.len > (uint32_t)tk_v8_member(&string, STRING_LENGTH))
		return false;
	if (!part.len)
		return true;
	uint64_t split = (string.type & FORM) == CONS ? length_of(heap, first) : 0;
	uint64_t first_len = TK_MIN(part.len, split - TK_MIN(split, part.start));

	switch (string.type & FORM) {
	case SEQUENTIAL:
		return add_flat(heap, part.string - 1 + STRING_FIRST, width, part, out);
	case EXTERNAL:
		return !(string.type & IS_UNCACHED) && add_flat(heap, second, width, part, out);
	case THIN:
		return tk_vec_push(rest, (struct part){ first, part.start, part.len });
	case SLICED:
		return tk_vec_push(
			rest, (struct part){ first, part.start + (uint32_t)tk_v8_smi(second), part.len });
	case CONS:
		return tk_vec_push(rest, (struct part){ second, TK_MAX(part.start, split) - split,
		                                        part.len - first_len }) &&
		       tk_vec_push(rest, (struct part){ first, TK_MIN(part.start, split), first_len });
	default:
		return false;
	}
}

static bool add_text(struct tk_v8_heap *heap, uint64_t string, size_t longest, tk_v8_text *out)
{
	tk_auto(tk_vec_clear) parts rest = { 0 };
	struct part whole = { string, 0, length_of(heap, string) };
	bool ok = whole.len <= longest && open_part(heap, whole, &rest, out);

	for (int steps = 0; ok && rest.len; steps++)
		ok = steps < MOST_PARTS && open_part(heap, rest.at[--rest.len], &rest, out);
	return ok;
}

bool tk_v8_add_text(struct tk_v8_heap *heap, uint64_t string, tk_v8_text *out)
{
	return add_text(heap, string, LONGEST_TEXT, out);
}

void tk_v8_encode(const uint16_t *units, size_t count, struct tk_buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t point = units[i] ?: ' ';

		if (point >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
			point = 0x10000 + (point % 1024 << 10) + units[++i] % 1024;
		uint32_t bytes = tk_utf8_encode(point);
		tk_buffer_add_uint(out, bytes, sizeof(bytes) - (size_t)__builtin_clz(bytes) / 8);
	}
}

bool tk_v8_add_utf8(struct tk_v8_heap *heap, uint64_t string, struct tk_buffer *out)
{
	tk_auto(tk_vec_clear) tk_v8_text text = { 0 };

	if (!add_text(heap, string, LONGEST_NAME, &text))
		return false;
	tk_v8_encode(text.at, text.len, out);
	return !out->failed;
}

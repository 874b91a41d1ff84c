#include "runtime/python/objects.h"

#include "base/text.h"
#include "runtime/python/words.h"

#define WORD sizeof(uint64_t)
#define LONGEST_STRING (16 * TK_KIB)
#define MOST_BYTES (16 * TK_MIB)
#define MOST_KEYS 32768
#define LONGEST_KEY 64

/* From the end of the header. */
enum {
	TYPE_NAME = 8,
	TYPE_BASIC_SIZE = 16,
	TYPE_FLAGS = 152,
	TYPE_DICT_OFFSET = 272,
	DICT_KEYS = 16,
	DICT_VALUES = 24,
	BYTES_SIZE = 0,
	BYTES_START = 16,
	INT_DIGITS = 8,
};

enum {
	HAS_INLINE_VALUES = 1 << 2,
	HAS_MANAGED_DICT = 1 << 4,
};

uint64_t tk_python_field(const struct tk_python_heap *heap, uint64_t object, uint64_t offset)
{
	return object ? tk_remote_word(&heap->remote, object + heap->layout->object_size + offset) : 0;
}

uint64_t tk_python_type_of(const struct tk_python_heap *heap, uint64_t object)
{
	return tk_python_field(heap, object, -WORD);
}

const char *tk_python_type_name(const struct tk_python_heap *heap, uint64_t type, char *name,
                                size_t size)
{
	return tk_remote_string(&heap->remote, tk_python_field(heap, type, TYPE_NAME), name, size);
}

static void add_characters(struct tk_buffer *text, struct tk_reader r, uint64_t width)
{
	while (tk_reader_left(&r)) {
		uint32_t point = width == 1   ? tk_read_u8(&r)
		                 : width == 2 ? tk_read_u16(&r)
		                              : tk_read_u32(&r);

		/* A path's bytes that are not UTF-8 are kept as lone surrogates. */
		for (uint32_t bytes = point >> 7 == 0xdc80 >> 7 ? point & 0xff
		                                                : tk_utf8_encode(point ?: ' ');
		     bytes; bytes >>= 8)
			tk_buffer_add(text, &(uint8_t){ (uint8_t)bytes }, 1);
	}
}

/* The print is made from the very bytes that the text is. */
uint64_t tk_python_add_string(const struct tk_python_heap *heap, uint64_t string,
                              struct tk_buffer *text)
{
	const struct tk_python_offsets *offsets = &heap->layout->tick;
	__u64 words[LONGEST_STRING / WORD];

	memset(words, 0, TK_PYTHON_WORDS * WORD);
	size_t len = heap->remote.read(&heap->remote, string + offsets->string_length, (uint8_t *)words,
	                               TK_PYTHON_WORDS * WORD);
	struct tk_python_text found = tk_python_text_of(offsets, words);
	size_t needed = found.start + found.bytes;

	if (!found.width || needed > sizeof(words) ||
	    (needed > len && !tk_remote_read(&heap->remote, string + offsets->string_length + len,
	                                     (uint8_t *)words + len, needed - len)))
		return 0;
	add_characters(text, tk_reader_of((uint8_t *)words + found.start, found.bytes), found.width);
	uint64_t print = tk_python_print(words, found);
	if (found.bytes > TK_PYTHON_PRINTED_BYTES) {
		memmove(words, (uint8_t *)words + needed - TK_PYTHON_PRINTED_BYTES,
		        TK_PYTHON_PRINTED_BYTES);
		print = tk_python_print_end(print, words);
	}
	return text->failed ? 0 : print;
}

bool tk_python_add_bytes(const struct tk_python_heap *heap, uint64_t bytes, struct tk_buffer *out)
{
	uint64_t size = tk_python_field(heap, bytes, BYTES_SIZE);
	void *start = size && size <= MOST_BYTES ? tk_buffer_extend(out, size) : NULL;

	return !size ||
	       (start && tk_remote_read(&heap->remote, bytes + heap->layout->object_size + BYTES_START,
	                                start, size));
}

uint32_t tk_python_small_int(const struct tk_python_heap *heap, uint64_t number)
{
	return (uint32_t)tk_python_field(heap, number, INT_DIGITS);
}

struct entries {
	uint64_t mem_addr;
	uint64_t count;
	size_t words; /* of each, which end with its key and its value */
};

/* They follow a table of indexes. See Objects/dict-common.h, and later pycore_dict.h. */
static struct entries entries_of(const struct tk_python_heap *heap, uint64_t keys)
{
	uint64_t words[5];

	tk_remote_read(&heap->remote, keys, words, sizeof(words));
	if (heap->layout->minor < 11) {
		uint64_t size = words[1];

		return (struct entries){ keys + 5 * WORD +
			                         size * (size <= 0xff     ? 1
			                                 : size <= 0xffff ? 2
			                                                  : 4),
			                     words[4], 3 };
	}
	bool has_hashes = !(uint8_t)(words[1] >> 16);
	return (struct entries){ keys + 4 * WORD + (UINT64_C(1) << (words[1] >> 8) % 64), words[3],
		                     has_hashes ? 3 : 2 };
}

static bool is_text(const struct tk_python_heap *heap, uint64_t string, const char *text)
{
	const struct tk_python_offsets *offsets = &heap->layout->tick;
	size_t start = offsets->string_ascii - offsets->string_length;
	size_t len = strlen(text);
	uint64_t words[TK_PYTHON_WORDS];

	return string && len <= LONGEST_KEY &&
	       tk_remote_read(&heap->remote, string + offsets->string_length, words, start + len) &&
	       words[TK_PYTHON_STRING_LENGTH] == len && memcmp((char *)words + start, text, len) == 0;
}

/* Instances can share their keys, and each then has its values apart. */
static uint64_t look_up(const struct tk_python_heap *heap, uint64_t keys, uint64_t values,
                        const char *key)
{
	struct entries entries = entries_of(heap, keys);
	size_t size = entries.count <= MOST_KEYS ? entries.count * entries.words * WORD : 0;
	tk_auto_free uint64_t *words = size ? malloc(size) : NULL;

	if (!words || !tk_remote_read(&heap->remote, entries.mem_addr, words, size))
		return 0;
	/* From 3.13 four bytes about the values come first. */
	uint64_t first_value = values + (heap->layout->minor >= 13 ? WORD : 0);
	for (size_t i = 0; i < entries.count; i++) {
		const uint64_t *end = words + (i + 1) * entries.words;

		if (is_text(heap, end[-2], key))
			return values ? tk_remote_word(&heap->remote, first_value + i * WORD) : end[-1];
	}
	return 0;
}

uint64_t tk_python_item(const struct tk_python_heap *heap, uint64_t dict, const char *key)
{
	return look_up(heap, tk_python_field(heap, dict, DICT_KEYS),
	               tk_python_field(heap, dict, DICT_VALUES), key);
}

/* From 3.11 most instances have values but no dict, and each version keeps those elsewhere. */
uint64_t tk_python_attribute(const struct tk_python_heap *heap, uint64_t object, const char *name)
{
	const struct tk_python_layout *layout = heap->layout;
	const struct tk_remote *remote = &heap->remote;
	uint64_t type = tk_python_type_of(heap, object);
	uint64_t flags = layout->minor < 11 ? 0 : tk_python_field(heap, type, TYPE_FLAGS);

	if (!(flags & HAS_MANAGED_DICT))
		return tk_python_item(
			heap, tk_remote_word(remote, object + tk_python_field(heap, type, TYPE_DICT_OFFSET)),
			name);
	uint64_t dict = tk_remote_word(remote, object - (layout->is_free_threaded ? 1 : 3) * WORD);
	uint64_t values = 0;

	if (layout->minor == 11)
		values = tk_remote_word(remote, object - 4 * WORD);
	else if (layout->minor == 12)
		values = dict & 1 ? dict + 1 : 0;
	else if (!dict && flags & HAS_INLINE_VALUES)
		values = object + tk_python_field(heap, type, TYPE_BASIC_SIZE);
	return values ? look_up(heap, tk_remote_word(remote, type + layout->type_shared_keys), values,
	                        name)
	              : tk_python_item(heap, dict, name);
}

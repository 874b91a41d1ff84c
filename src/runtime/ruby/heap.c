#include "runtime/ruby/heap.h"

#define WORD sizeof(uint64_t)
#define LONGEST_STRING 1024
#define COUNTS_REACH 16

/* From include/ruby/internal/core/rarray.h and rstring.h. */
#define ARRAY_IS_EMBEDDED 0x2000
#define STRING_IS_NOT_EMBEDDED 0x2000

struct tk_ruby_object tk_ruby_object_at(const struct tk_ruby_heap *heap, uint64_t value)
{
	struct tk_ruby_object object = { value };
	struct tk_remote remote = heap->remote;

	/* Compaction protects the pages that it moves objects out of. */
	remote.insists = true;
	if (value % WORD == 0 && tk_remote_read(&remote, value, object.words, sizeof(object.words)) &&
	    tk_ruby_type(&object) == TK_RUBY_MOVED) {
		object.mem_addr = object.words[2];
		tk_remote_read(&remote, object.mem_addr, object.words, sizeof(object.words));
	}
	return object;
}

/* In gc.c's objspace, the counts of minor and major collections lie side by side a little before
 * their sum. */
uint64_t tk_ruby_era(struct tk_ruby_heap *heap)
{
	uint64_t words[COUNTS_REACH + 1];
	uint64_t count_mem_addr = heap->vm.recipe.gc_count_mem_addr;

	if (!count_mem_addr ||
	    !tk_remote_read(&heap->remote, count_mem_addr - COUNTS_REACH * WORD, words, sizeof(words)))
		return 0;
	uint64_t count = heap->gc_count = words[COUNTS_REACH];
	for (unsigned place = heap->minor_count_place ?: COUNTS_REACH; place > 1; place--) {
		uint64_t minor = words[COUNTS_REACH - place];
		uint64_t major = words[COUNTS_REACH - place + 1];

		if (minor && minor < count && major == count - minor) {
			heap->minor_count_place = place;
			if (major != heap->major_count)
				heap->count_at_major = count;
			heap->major_count = major;
			/* A collection begins by finishing the one before it. */
			return count > heap->count_at_major ? major : 0;
		}
		if (heap->minor_count_place)
			break;
	}
	return 0;
}

bool tk_ruby_is_marking(const struct tk_ruby_heap *heap)
{
	const struct tk_ruby_recipe *recipe = tk_ruby_recipe_of(&heap->vm.recipe);

	return recipe->gc_flags_mem_addr && recipe->during_gc_mask == TK_RUBY_DURING_GC &&
	       (tk_remote_word(&heap->remote, recipe->gc_flags_mem_addr) & TK_RUBY_GC_MODE_MASK) ==
	           TK_RUBY_GC_MARKING;
}

uint64_t tk_ruby_element(const struct tk_ruby_heap *heap, uint64_t array, uint64_t index)
{
	struct tk_ruby_object object = tk_ruby_object_at(heap, array);
	bool is_embedded = object.words[0] & ARRAY_IS_EMBEDDED;
	/* Objects vary in size from 3.2, which is when embedded strings got a word for their length. */
	uint64_t len_mask = heap->layout->embedded_string == 2 * WORD ? 0x3 : 0x7f;
	uint64_t len = is_embedded ? object.words[0] >> 15 & len_mask : object.words[2];

	if (tk_ruby_type(&object) != TK_RUBY_ARRAY || index >= len)
		return 0;
	if (is_embedded && index + 2 < TK_COUNT(object.words))
		return object.words[index + 2];
	return tk_ruby_member(&heap->remote, is_embedded ? object.mem_addr + 2 * WORD : object.words[4],
	                      index);
}

bool tk_ruby_add_string(const struct tk_ruby_heap *heap, uint64_t string, struct tk_buffer *text)
{
	struct tk_ruby_object object = tk_ruby_object_at(heap, string);
	uint64_t offset = heap->layout->embedded_string;
	bool is_embedded = !(object.words[0] & STRING_IS_NOT_EMBEDDED);
	uint64_t len =
		is_embedded && offset == 2 * WORD ? object.words[0] >> 14 & 0x1f : object.words[2];
	struct tk_remote remote = heap->remote;
	char bytes[LONGEST_STRING];

	remote.insists = is_embedded;
	len = TK_MIN(len, sizeof(bytes));
	if (tk_ruby_type(&object) != TK_RUBY_STRING)
		return false;
	if (is_embedded && offset + len <= sizeof(object.words))
		memcpy(bytes, (const char *)object.words + offset, len);
	else if (!tk_remote_read(&remote, is_embedded ? object.mem_addr + offset : object.words[3],
	                         bytes, len))
		return false;
	tk_buffer_add(text, bytes, strnlen(bytes, len));
	return !text->failed;
}

/* As in symbol.c: an Array of Arrays, each with a String and a Symbol for 512 serial numbers. */
static uint64_t symbol_string(const struct tk_ruby_heap *heap, uint64_t table, uint64_t serial)
{
	return tk_ruby_element(heap, tk_ruby_element(heap, table, serial / 512), serial % 512 * 2);
}

static bool is_symbol_table(const void *context, uint64_t value)
{
	const struct tk_ruby_heap *heap = context;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	return (tk_remote_word(&heap->remote, value) & TK_RUBY_TYPE_MASK) == TK_RUBY_ARRAY &&
	       tk_ruby_add_string(heap, symbol_string(heap, value, '+'), &name) &&
	       strcmp(tk_buffer_string(&name), "+") == 0;
}

bool tk_ruby_add_symbol(const struct tk_ruby_heap *heap, uint64_t id, struct tk_buffer *text)
{
	uint64_t table = tk_ruby_find_variable(&heap->vm, &heap->remote, heap->cache,
	                                       TK_CACHE_SYMBOLS_SLOT, is_symbol_table, heap);
	uint64_t serial = id > heap->layout->last_operator_id ? id >> 4 : id;

	return tk_ruby_add_string(heap, symbol_string(heap, table, serial), text);
}

#include "runtime/python/name_cache.h"

#include "base/clock.h"
#include "runtime/python/words.h"

#define MOST_ENTRIES 200000
/* A thread can be renamed. */
#define THREAD_TRUST_NS (100 * TK_MS)

struct named_thread {
	uint64_t object_mem_addr;
	uint64_t read_ns;
	struct tk_buffer name;
};

void tk_python_name_cache_clear(struct tk_python_name_cache *cache)
{
	for (size_t i = 0; i < cache->texts.cap; i++)
		free(tk_map_pointer(cache->texts.slots[i].value));
	for (size_t i = 0; i < cache->routines.cap; i++)
		free(tk_map_pointer(cache->routines.slots[i].value));
	for (size_t i = 0; i < cache->lines.cap; i++) {
		tk_auto_free tk_python_lines *lines = tk_map_pointer(cache->lines.slots[i].value);

		if (lines)
			tk_vec_clear(lines);
	}
	for (size_t i = 0; i < cache->threads.cap; i++) {
		tk_auto_free struct named_thread *thread = tk_map_pointer(cache->threads.slots[i].value);

		if (thread)
			tk_buffer_clear(&thread->name);
	}
	tk_map_clear(&cache->texts);
	tk_map_clear(&cache->routines);
	tk_map_clear(&cache->lines);
	tk_map_clear(&cache->threads);
}

void tk_python_name_cache_begin(struct tk_python_name_cache *cache)
{
	if (cache->texts.len + cache->routines.len + cache->lines.len + cache->threads.len >
	    MOST_ENTRIES)
		tk_python_name_cache_clear(cache);
}

/* A zeroed one, which the map owns. NULL when memory runs out. */
static void *add_entry(struct tk_map *map, uint64_t key, size_t size)
{
	tk_auto_free void *entry = calloc(1, size);

	return entry && tk_map_put_pointer(map, key, entry) ? tk_move(entry) : NULL;
}

/* Returns the print of the string that is there now, which is then among the texts; or 0. */
static uint64_t read_text(struct tk_python_name_cache *cache, uint64_t string)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t print = tk_python_add_string(&cache->heap, string, &text);
	char *own = print && !tk_map_get_pointer(&cache->texts, print)
	                ? add_entry(&cache->texts, print, text.len + 1)
	                : NULL;

	if (own)
		memcpy(own, tk_buffer_string(&text), text.len);
	return print;
}

/* The strings often outlive their code. One that has not, such as a module's "<module>", has often
 * been seen in other code. */
static struct tk_routine *read_routine(struct tk_python_name_cache *cache,
                                       const struct tk_python_frame *frame)
{
	uint64_t name_print = read_text(cache, frame->name_mem_addr);
	uint64_t file_print = read_text(cache, frame->file_mem_addr);
	const char *name =
		tk_map_get_pointer(&cache->texts, frame->print - tk_python_swap_halves(file_print));

	if (!name) {
		name = tk_map_get_pointer(&cache->texts, name_print);
		file_print = tk_python_swap_halves(frame->print - name_print);
	}
	const char *file = tk_map_get_pointer(&cache->texts, file_print);
	struct tk_routine *routine =
		name && file ? add_entry(&cache->routines, frame->print, sizeof(*routine)) : NULL;
	if (routine)
		*routine = (struct tk_routine){
			*name ? (char *)name : "<anonymous>",
			*file ? (char *)file : NULL,
			.kind = TK_KIND_PYTHON,
			.flags = tk_python_is_plumbing_code(name, file) ? TK_FUNCTION_PLUMBING : 0,
		};
	return routine;
}

/* The code's table of lines, or 0 if another object has its place by now. */
static uint64_t table_of(const struct tk_python_heap *heap, const struct tk_python_frame *frame)
{
	const struct tk_python_offsets *offsets = &heap->layout->tick;
	__u64 words[TK_PYTHON_WORDS] = { 0 };

	tk_remote_read(&heap->remote, frame->mem_addr, words, TK_PYTHON_CODE_BYTES);
	return tk_python_member(words, offsets->code_name) == frame->name_mem_addr &&
	               tk_python_member(words, offsets->code_file) == frame->file_mem_addr &&
	               (uint32_t)tk_python_member(words, offsets->code_first_line) == frame->first_line
	           ? tk_python_member(words, heap->layout->code_lines)
	           : 0;
}

/* Its name is read again afterwards, since the code can have been swapped for its like. */
static const tk_python_lines *read_lines(struct tk_python_name_cache *cache,
                                         const struct tk_python_frame *frame, uint64_t key)
{
	const struct tk_python_heap *heap = &cache->heap;
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t table = table_of(heap, frame);
	char type[8];

	if (!table || !tk_python_add_bytes(heap, table, &bytes) ||
	    strcmp(tk_python_type_name(heap, tk_python_type_of(heap, table), type, sizeof(type)),
	           "bytes") != 0 ||
	    table_of(heap, frame) != table)
		return NULL;
	uint64_t name_print = tk_python_add_string(heap, frame->name_mem_addr, &text);
	if (tk_python_frame_print(
			name_print, tk_python_add_string(heap, frame->file_mem_addr, &text)) != frame->print)
		return NULL;
	tk_python_lines *lines = add_entry(&cache->lines, key, sizeof(*lines));
	if (lines && !tk_python_decode_lines(lines, heap->layout->minor, tk_buffer_reader(&bytes),
	                                     frame->first_line))
		lines->len = 0;
	return lines;
}

struct tk_merged_frame tk_python_name_frame(struct tk_python_name_cache *cache,
                                            const struct tk_python_frame *frame)
{
	struct tk_routine *routine =
		tk_map_get_pointer(&cache->routines, frame->print) ?: read_routine(cache, frame);
	uint64_t key = tk_python_mix(tk_python_mix(frame->print, frame->mem_addr), frame->first_line);
	const tk_python_lines *lines =
		routine ? tk_map_get_pointer(&cache->lines, key) ?: read_lines(cache, frame, key) : NULL;

	return (struct tk_merged_frame){
		routine, .line = lines ? tk_python_line_at(lines, frame->position, frame->first_line) : 0
	};
}

/* The object is the thread's for as long as it has that thread's id. */
const char *tk_python_name_thread(struct tk_python_name_cache *cache,
                                  const struct tk_vm_thread *thread, uint64_t time_ns)
{
	const struct tk_python_heap *heap = &cache->heap;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	struct named_thread *known =
		tk_map_get_pointer(&cache->threads, thread->inner_tid)
			?: add_entry(&cache->threads, thread->inner_tid, sizeof(*known));

	if (!known)
		return "";
	if (known->object_mem_addr != thread->name)
		known->name.len = known->read_ns = 0;
	known->object_mem_addr = thread->name;
	if (time_ns - known->read_ns > THREAD_TRUST_NS &&
	    tk_python_add_string(heap, tk_python_attribute(heap, thread->name, "_name"), &name) &&
	    tk_python_small_int(heap, tk_python_attribute(heap, thread->name, "_native_id")) ==
	        thread->inner_tid) {
		known->read_ns = time_ns;
		known->name.len = 0;
		tk_buffer_add(&known->name, name.data, name.len);
	}
	return tk_buffer_string(&known->name);
}

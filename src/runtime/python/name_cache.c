#include "runtime/python/name_cache.h"

#include "base/clock.h"
#include "runtime/python/words.h"

/* A thread can be renamed. */
#define THREAD_TRUST_NS (100 * TK_MS)

struct text {
	struct tk_age age;
	char bytes[];
};

struct routine {
	struct tk_age age;
	struct tk_routine routine;
	struct text *name;
	struct text *file;
};

struct line_table {
	struct tk_age age;
	tk_python_lines lines;
};

struct named_thread {
	struct tk_age age;
	uint64_t object_mem_addr;
	uint64_t read_ns;
	struct tk_buffer name;
};

static void free_line_table(void *table)
{
	tk_vec_clear(&((struct line_table *)table)->lines);
	free(table);
}

static void free_thread(void *thread)
{
	tk_buffer_clear(&((struct named_thread *)thread)->name);
	free(thread);
}

static void sweep(struct tk_python_name_cache *cache, const struct tk_aging *aging)
{
	for (size_t i = 0; i < cache->routines.cap; i++) {
		const struct routine *routine = tk_map_pointer(cache->routines.slots[i].value);

		if (!routine)
			continue;
		tk_age_keep_for(&routine->name->age, &routine->age);
		tk_age_keep_for(&routine->file->age, &routine->age);
	}
	tk_aging_sweep_map(aging, &cache->routines, free);
	tk_aging_sweep_map(aging, &cache->texts, free);
	tk_aging_sweep_map(aging, &cache->lines, free_line_table);
	tk_aging_sweep_map(aging, &cache->threads, free_thread);
}

void tk_python_name_cache_clear(struct tk_python_name_cache *cache)
{
	sweep(cache, TK_AGING_END);
}

static size_t count_entries(const struct tk_python_name_cache *cache)
{
	return cache->texts.len + cache->routines.len + cache->lines.len + cache->threads.len;
}

void tk_python_name_cache_begin(struct tk_python_name_cache *cache, uint64_t time_ns)
{
	if (!tk_aging_begin_sweep(&cache->aging, time_ns, count_entries(cache)))
		return;
	sweep(cache, &cache->aging);
	tk_aging_end_sweep(&cache->aging, count_entries(cache));
}

/* NULL if there is none. */
static void *use_entry(const struct tk_python_name_cache *cache, const struct tk_map *map,
                       uint64_t key)
{
	struct tk_age *entry = tk_map_get_pointer(map, key);

	if (entry)
		tk_age_touch(entry, &cache->aging);
	return entry;
}

/* One that is zeroed but for its age, which the map owns. NULL when memory runs out. */
static void *add_entry(const struct tk_python_name_cache *cache, struct tk_map *map, uint64_t key,
                       size_t size)
{
	tk_auto_free struct tk_age *entry = calloc(1, size);

	if (!entry || !tk_map_put_pointer(map, key, entry))
		return NULL;
	*entry = tk_age_new(&cache->aging);
	return tk_move(entry);
}

/* Returns the print of the string that is there now, which is then among the texts; or 0. */
static uint64_t read_text(struct tk_python_name_cache *cache, uint64_t string)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t print = tk_python_add_string(&cache->heap, string, &text);
	struct text *own = print && !use_entry(cache, &cache->texts, print)
	                       ? add_entry(cache, &cache->texts, print, sizeof(*own) + text.len + 1)
	                       : NULL;

	if (own)
		memcpy(own->bytes, tk_buffer_string(&text), text.len);
	return print;
}

/* The strings often outlive their code. One that has not, such as a module's "<module>", has often
 * been seen in other code. */
static struct routine *read_routine(struct tk_python_name_cache *cache,
                                    const struct tk_python_frame *frame)
{
	uint64_t name_print = read_text(cache, frame->name_mem_addr);
	uint64_t file_print = read_text(cache, frame->file_mem_addr);
	struct text *name =
		tk_map_get_pointer(&cache->texts, frame->print - tk_python_swap_halves(file_print));

	if (!name) {
		name = tk_map_get_pointer(&cache->texts, name_print);
		file_print = tk_python_swap_halves(frame->print - name_print);
	}
	struct text *file = tk_map_get_pointer(&cache->texts, file_print);
	struct routine *routine =
		name && file ? add_entry(cache, &cache->routines, frame->print, sizeof(*routine)) : NULL;
	if (!routine)
		return NULL;
	routine->name = name;
	routine->file = file;
	routine->routine = (struct tk_routine){
		*name->bytes ? name->bytes : "<anonymous>",
		*file->bytes ? file->bytes : NULL,
		.kind = TK_KIND_PYTHON,
		.flags = tk_python_is_plumbing_code(name->bytes, file->bytes) ? TK_FUNCTION_PLUMBING : 0,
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
static struct line_table *read_lines(struct tk_python_name_cache *cache,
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
	struct line_table *found = add_entry(cache, &cache->lines, key, sizeof(*found));
	if (found && !tk_python_decode_lines(&found->lines, heap->layout->minor,
	                                     tk_buffer_reader(&bytes), frame->first_line))
		found->lines.len = 0;
	return found;
}

struct tk_merged_frame tk_python_name_frame(struct tk_python_name_cache *cache,
                                            const struct tk_python_frame *frame)
{
	struct routine *routine =
		use_entry(cache, &cache->routines, frame->print) ?: read_routine(cache, frame);
	uint64_t key = tk_python_mix(tk_python_mix(frame->print, frame->mem_addr), frame->first_line);

	if (!routine)
		return (struct tk_merged_frame){ 0 };
	const struct line_table *table =
		use_entry(cache, &cache->lines, key) ?: read_lines(cache, frame, key);
	return (struct tk_merged_frame){
		&routine->routine,
		.line = table ? tk_python_line_at(&table->lines, frame->position, frame->first_line) : 0
	};
}

/* The object is the thread's for as long as it has that thread's id. */
const char *tk_python_name_thread(struct tk_python_name_cache *cache,
                                  const struct tk_vm_thread *thread, uint64_t time_ns)
{
	const struct tk_python_heap *heap = &cache->heap;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	struct named_thread *known =
		use_entry(cache, &cache->threads, thread->inner_tid)
			?: add_entry(cache, &cache->threads, thread->inner_tid, sizeof(*known));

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

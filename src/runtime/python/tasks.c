#include "runtime/python/tasks.h"

#include "base/clock.h"
#include "runtime/python/words.h"

#define WORD sizeof(uint64_t)
#define MOST_TASKS (1 << 20)
#define MOST_AWAITS 256
#define MOST_TYPES 4096
#define TASK_WORDS 32
/* For asyncio among the modules. Each costs a read for every module. */
#define SEARCH_INTERVAL_NS (50 * TK_MS)
#define SEARCH_PARTS 200

/* From the end of the header. */
enum {
	SET_MASK = 16,
	SET_TABLE = 24,
	OLD_FRAME_VALUES = 48,
};

enum kind {
	OTHER = 1,
	COROUTINE,
	GENERATOR,
	WRAPPER, /* its first member is one of those */
};

void tk_python_tasks_clear(struct tk_python_tasks *tasks)
{
	tk_vec_clear(&tasks->list);
	tk_map_clear(&tasks->kinds);
}

/* Of a WeakSet, which holds a set of weak references. */
static uint64_t find_set(const struct tk_python_heap *heap, const struct tk_vm *vm)
{
	uint64_t modules = tk_remote_word(&heap->remote, tk_python_main_interpreter(vm, &heap->remote) +
	                                                     heap->layout->interpreter_modules);
	uint64_t module = tk_python_item(heap, modules, "asyncio.tasks");
	/* The module's own set is replaced by that of _asyncio, just before this name is defined. */
	uint64_t tasks =
		tk_python_attribute(heap, module, "_c_register_task")
			? tk_python_attribute(heap, module,
	                              heap->layout->minor < 12 ? "_all_tasks" : "_scheduled_tasks")
			: 0;

	return tasks ? tk_python_attribute(heap, tasks, "data") : 0;
}

static void list_from_set(struct tk_python_tasks *tasks, const struct tk_python_heap *heap,
                          const struct tk_vm *vm)
{
	uint64_t now_ns = tk_now_ns();

	if (!tasks->set_mem_addr && now_ns >= tasks->next_search_ns) {
		uint64_t began_ns = tk_thread_cpu_ns();

		tasks->set_mem_addr = find_set(heap, vm);
		uint64_t taken_ns = tk_thread_cpu_ns() - began_ns;
		tasks->next_search_ns = now_ns + TK_MAX(SEARCH_INTERVAL_NS, SEARCH_PARTS * taken_ns);
	}
	uint64_t slots = tk_python_field(heap, tasks->set_mem_addr, SET_MASK) + 1;
	tk_auto_free uint64_t *entries =
		slots > 1 && slots <= 8 * MOST_TASKS ? malloc(slots * 2 * WORD) : NULL;

	if (!entries ||
	    !tk_remote_read(&heap->remote, tk_python_field(heap, tasks->set_mem_addr, SET_TABLE),
	                    entries, slots * 2 * WORD))
		return;
	/* Each has a key and a hash, which is -1 once the key has been removed. */
	for (size_t i = 0; i < 2 * slots; i += 2) {
		if (entries[i] && entries[i + 1] != UINT64_MAX)
			(void)tk_vec_push(&tasks->list, entries[i]);
	}
}

/* From 3.14 each thread has a ring of nodes, which lie inside its tasks. */
static void list_from_threads(struct tk_python_tasks *tasks, const struct tk_python_heap *heap,
                              const struct tk_vm *vm)
{
	tk_auto(tk_vec_clear) tk_mem_addrs threads = { 0 };

	tk_python_list_threads(vm, &heap->remote, &threads);
	for (size_t i = 0; i < threads.len; i++) {
		uint64_t head = threads.at[i] + heap->layout->thread_tasks;
		uint64_t node = tk_remote_word(&heap->remote, head);
		uint64_t links[2];

		for (uint64_t before = head; node != head && tasks->list.len < MOST_TASKS &&
		                             tk_remote_read(&heap->remote, node, links, sizeof(links)) &&
		                             links[1] == before && tk_vec_push(&tasks->list, node);
		     node = links[0])
			before = node;
	}
}

void tk_python_list_tasks(struct tk_python_tasks *tasks, const struct tk_vm *vm,
                          const struct tk_remote *remote)
{
	struct tk_python_heap heap = { vm->layout, *remote };

	tasks->list.len = 0;
	(heap.layout->thread_tasks ? list_from_threads : list_from_set)(tasks, &heap, vm);
}

static enum kind kind_of(struct tk_python_tasks *tasks, const struct tk_python_heap *heap,
                         uint64_t object)
{
	static const struct {
		const char *name;
		enum kind kind;
	} kinds[] = {
		{ "coroutine", COROUTINE },           { "generator", GENERATOR },
		{ "async_generator", GENERATOR },     { "coroutine_wrapper", WRAPPER },
		{ "async_generator_asend", WRAPPER }, { "async_generator_athrow", WRAPPER },
	};
	uint64_t type = tk_python_type_of(heap, object);
	enum kind kind = type ? tk_map_get(&tasks->kinds, type) : OTHER;
	char name[32];

	if (kind)
		return kind;
	tk_python_type_name(heap, type, name, sizeof(name));
	kind = OTHER;
	for (size_t i = 0; i < TK_COUNT(kinds); i++)
		kind = strcmp(name, kinds[i].name) == 0 ? kinds[i].kind : kind;
	if (tasks->kinds.len < MOST_TYPES)
		tk_map_put(&tasks->kinds, type, kind);
	return kind;
}

/* A task's struct is private to _asyncio. Its coroutine is the first in it, and before its node. */
static uint64_t coroutine_of(struct tk_python_tasks *tasks, const struct tk_python_heap *heap,
                             uint64_t listed)
{
	int64_t step = heap->layout->thread_tasks ? -(int64_t)WORD : (int64_t)WORD;
	uint64_t place = step < 0 ? listed : tk_python_field(heap, listed, 0);

	for (int64_t i = 1; !tasks->coroutine_offset && i < TASK_WORDS; i++) {
		if (kind_of(tasks, heap, tk_remote_word(&heap->remote, place + (uint64_t)(i * step))) ==
		    COROUTINE)
			tasks->coroutine_offset = i * step;
	}
	return tk_remote_word(&heap->remote, place + (uint64_t)tasks->coroutine_offset);
}

/* The address just above the values of a suspended frame, or 0 if it is not suspended. */
static uint64_t stack_top_of(const struct tk_python_heap *heap, uint64_t generator, uint64_t frame)
{
	const struct tk_python_layout *layout = heap->layout;
	uint64_t depth = tk_remote_word(&heap->remote, frame + layout->frame_stack);
	int8_t state = (int8_t)tk_remote_word(&heap->remote, (layout->minor < 11 ? frame : generator) +
	                                                         layout->generator_state);

	if (layout->minor == 9)
		return (int32_t)tk_remote_word(&heap->remote, frame + layout->tick.frame_position) < 0
		           ? 0
		           : depth;
	/* From 3.13 this means suspended in an await, and before that in anything. */
	if (state != -1)
		return 0;
	if (layout->minor == 10)
		return tk_python_field(heap, frame, OLD_FRAME_VALUES) + (uint32_t)depth * WORD;
	return layout->minor < 14 ? frame + layout->tick.frame_locals + (uint32_t)depth * WORD : depth;
}

/* What a frame awaits is on top of its values. Returns the count of frames. */
static size_t follow_awaits(struct tk_python_tasks *tasks, const struct tk_python_heap *heap,
                            uint64_t object, uint64_t *frames)
{
	const struct tk_python_layout *layout = heap->layout;
	size_t count = 0;

	for (int steps = 0; steps < MOST_AWAITS; steps++) {
		enum kind kind = kind_of(tasks, heap, object);
		uint64_t frame = object + layout->generator_frame;

		if (kind == OTHER)
			break;
		if (kind == WRAPPER) {
			object = tk_python_field(heap, object, 0);
			continue;
		}
		frames[count] = layout->minor < 11 ? tk_remote_word(&heap->remote, frame) : frame;
		uint64_t top = frames[count] ? stack_top_of(heap, object, frames[count]) : 0;
		if (!top)
			return count + (count && frames[count]);
		count++;
		object = tk_remote_word(&heap->remote, top - WORD) & ~TK_PYTHON_TAGS;
	}
	return count;
}

struct tk_span tk_python_copy_task(struct tk_python_tasks *tasks, size_t index, void *space,
                                   const struct tk_vm *vm, const struct tk_remote *remote)
{
	struct tk_python_heap heap = { vm->layout, *remote };
	uint64_t coroutine = coroutine_of(tasks, &heap, tasks->list.at[index]);
	uint64_t frames[2][MOST_AWAITS];
	size_t count = follow_awaits(tasks, &heap, coroutine, frames[0]);
	struct tk_span copy =
		count ? tk_python_copy_suspended(space, &vm->recipe, remote, frames[0], count)
			  : (struct tk_span){ 0 };

	return copy.len && follow_awaits(tasks, &heap, coroutine, frames[1]) == count &&
	               memcmp(frames[0], frames[1], count * WORD) == 0
	           ? copy
	           : (struct tk_span){ 0 };
}

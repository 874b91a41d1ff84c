/* The names of classes. Before 3.3 a class keeps its name in a hidden instance variable. */
#include "runtime/ruby/heap.h"

#define WORD sizeof(uint64_t)
#define MOST_VARIABLES 256
#define VM_WORDS_WITH_SHAPES 128

enum secret {
	PATH,
	ATTACHED,
};

static bool is_id_of(struct tk_ruby_heap *heap, uint64_t id, enum secret secret)
{
	uint64_t *known = secret == PATH ? &heap->class_path_id : &heap->attached_id;
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	if (!*known && tk_ruby_add_symbol(heap, id, &name) &&
	    !strcmp(tk_buffer_string(&name), secret == PATH ? "__classpath__" : "__attached__"))
		*known = id;
	return id && id == *known;
}

/* 3.1: the class points at its rb_classext_t, whose second member is an st_table. */
static bool find_in_table(struct tk_ruby_heap *heap, const struct tk_ruby_object *class,
                          enum secret secret, uint64_t *value)
{
	struct {
		uint64_t sizes, type, count, bins, first, end, entries;
	} table;
	struct {
		uint64_t hash, key, value;
	} entries[MOST_VARIABLES];
	uint64_t table_mem_addr = tk_ruby_member(&heap->remote, class->words[3], 1);

	if (!table_mem_addr)
		return true;
	if (!tk_remote_read(&heap->remote, table_mem_addr, &table, sizeof(table)))
		return false;
	uint64_t end = TK_MIN(table.end, MOST_VARIABLES);
	if (end && !tk_remote_read(&heap->remote, table.entries, entries, end * sizeof(*entries)))
		return false;
	for (uint64_t i = table.first; i < end && !*value; i++) {
		if (entries[i].hash != UINT64_MAX && is_id_of(heap, entries[i].key, secret))
			*value = entries[i].value;
	}
	return true;
}

struct shape {
	uint64_t edges;
	uint64_t id;
	uint32_t count;
	uint32_t capacity;
	uint32_t type;
	uint32_t parent;
};

/* The VM has the list of shapes and, right after it, the root shape, which is the list's first. */
static uint64_t find_shapes(struct tk_ruby_heap *heap)
{
	uint64_t vm[VM_WORDS_WITH_SHAPES];
	struct shape root;

	if (heap->shapes_mem_addr ||
	    !tk_remote_read(&heap->remote, heap->vm.recipe.vm_mem_addr, vm, sizeof(vm)))
		return heap->shapes_mem_addr;
	for (size_t i = 0; i + 1 < TK_COUNT(vm); i++) {
		if (vm[i] == vm[i + 1] && tk_remote_read(&heap->remote, vm[i], &root, sizeof(root)) &&
		    root.edges && !root.id && !root.count && root.parent == UINT32_MAX)
			return heap->shapes_mem_addr = vm[i];
	}
	return 0;
}

/* 3.2: each shape adds a variable to its parent's, and the values follow the RClass. */
static bool find_by_shape(struct tk_ruby_heap *heap, const struct tk_ruby_object *class,
                          enum secret secret, uint64_t *value)
{
	uint64_t shapes = find_shapes(heap);
	struct shape shape = { .parent = (uint32_t)(class->words[0] >> 32) };

	for (int steps = 0; steps < 4 * MOST_VARIABLES && shape.parent != UINT32_MAX; steps++) {
		if (!shapes || !tk_remote_read(&heap->remote, shapes + shape.parent * sizeof(shape), &shape,
		                               sizeof(shape)))
			return false;
		if (shape.count && is_id_of(heap, shape.id, secret))
			return (*value = tk_ruby_member(&heap->remote, class->words[4], shape.count - 1));
	}
	return true;
}

/* Leaves 0 if the class has none. */
static bool find_secret(struct tk_ruby_heap *heap, const struct tk_ruby_object *class,
                        enum secret secret, uint64_t *value)
{
	const struct tk_ruby_layout *layout = heap->layout;
	struct tk_remote remote = heap->remote;

	*value = 0;
	if (layout->class_style == TK_CLASS_HAS_TABLE)
		return find_in_table(heap, class, secret, value);
	if (layout->class_style == TK_CLASS_HAS_SHAPE)
		return find_by_shape(heap, class, secret, value);
	remote.insists = true;
	return tk_remote_read(
		&remote, class->mem_addr + (secret == PATH ? layout->class_path : layout->class_attached),
		value, WORD);
}

static bool is_module(const struct tk_ruby_object *object)
{
	return tk_ruby_type(object) == TK_RUBY_CLASS || tk_ruby_type(object) == TK_RUBY_MODULE;
}

bool tk_ruby_add_qualifier(struct tk_ruby_heap *heap, uint64_t class, struct tk_buffer *text)
{
	struct tk_ruby_object object = tk_ruby_object_at(heap, class);
	size_t start = text->len;
	uint64_t value;

	/* An included module's stand-in has that module for its class. */
	for (int depth = 0; depth < 4 && tk_ruby_type(&object) == TK_RUBY_ICLASS; depth++)
		object = tk_ruby_object_at(heap, object.words[1]);
	if (!is_module(&object))
		return false;
	bool is_singleton =
		tk_ruby_type(&object) == TK_RUBY_CLASS && object.words[0] & heap->layout->singleton_flag;
	if (is_singleton) {
		if (!find_secret(heap, &object, ATTACHED, &value))
			return false;
		object = tk_ruby_object_at(heap, value);
		if (!is_module(&object))
			return true;
	}
	if (!find_secret(heap, &object, PATH, &value))
		return false;
	if (!value || value == heap->layout->nil)
		return true;
	if (!tk_ruby_add_string(heap, value, text))
		return false;
	/* Inside an anonymous module, its name has an address in it. */
	if (text->len == start || text->data[start] == '#')
		text->len = start;
	else
		tk_buffer_add_string(text, is_singleton ? "." : "#");
	return true;
}

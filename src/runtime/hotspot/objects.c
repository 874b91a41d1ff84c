#include "runtime/hotspot/objects.h"

#define LONGEST_FIELD_LIST 2048
#define LONGEST_NAME 512
#define MOST_SUPERCLASSES 8
#define ARRAY_DATA 4 /* in an Array<u1> or an Array<u2> */

static bool is_named(const struct tk_hotspot_vm *vm, uint64_t class, uint64_t index,
                     const char *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	return tk_hotspot_add_constant(vm, tk_jvm_get(vm, class, TK_JVM_CLASS_POOL), index, &text) &&
	       strcmp(tk_buffer_string(&text), name) == 0;
}

/* From JDK 21, as in fieldInfo.inline.hpp. */
static uint32_t find_in_stream(const struct tk_hotspot_vm *vm, uint64_t class, struct tk_reader *r,
                               const char *name)
{
	enum {
		FLAGS_WITH_VALUES = 0x15
	};
	uint32_t count = tk_hotspot_read_number(r, true);

	for (tk_hotspot_read_number(r, true); count && !r->bad; count--) {
		uint32_t numbers[5]; /* name, signature, offset, access flags, flags */

		for (size_t i = 0; i < TK_COUNT(numbers); i++)
			numbers[i] = tk_hotspot_read_number(r, true);
		if (is_named(vm, class, numbers[0], name))
			return numbers[2];
		for (int i = __builtin_popcount(numbers[4] & FLAGS_WITH_VALUES); i; i--)
			tk_hotspot_read_number(r, true);
	}
	return 0;
}

static uint32_t find_field(const struct tk_hotspot_vm *vm, uint64_t class, const char *name)
{
	uint8_t bytes[LONGEST_FIELD_LIST];
	uint64_t stream = tk_jvm_get(vm, class, TK_JVM_CLASS_FIELD_STREAM);
	uint64_t list = stream ?: tk_jvm_get(vm, class, TK_JVM_CLASS_FIELDS);
	struct tk_reader r = tk_jvm_copy(vm, list + ARRAY_DATA, bytes, sizeof(bytes));

	if (stream)
		return find_in_stream(vm, class, &r, name);
	/* Each has flags, a name, a signature, a value, and an offset above a tag. */
	for (uint64_t count = tk_jvm_get(vm, class, TK_JVM_CLASS_FIELD_COUNT); count && !r.bad;
	     count--) {
		uint64_t index = tk_read_u64(&r) >> 16 & UINT16_MAX;
		uint32_t offset = tk_read_u32(&r) >> 2;

		if (is_named(vm, class, index, name))
			return offset;
	}
	return 0;
}

uint32_t tk_hotspot_find_field(const struct tk_hotspot_vm *vm, uint64_t class, const char *name)
{
	uint32_t offset = 0;

	for (int i = 0; class && i < MOST_SUPERCLASSES && !(offset = find_field(vm, class, name)); i++)
		class = tk_jvm_get(vm, class, TK_JVM_CLASS_SUPER);
	return offset;
}

void tk_hotspot_learn_objects(struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm)
{
	if (objects->string_class)
		return;
	uint64_t thread = tk_jvm_static(vm, TK_JVM_THREAD_CLASS);
	uint64_t string = tk_jvm_static(vm, TK_JVM_STRING_CLASS);

	if (!thread || !string)
		return;
	*objects = (struct tk_hotspot_objects){
		.thread_name = find_field(vm, thread, "name"),
		.thread_peer = find_field(vm, thread, "eetop"),
		.thread_blocker = find_field(vm, thread, "parkBlocker"),
		.string_value = find_field(vm, string, "value"),
		.string_coder = find_field(vm, string, "coder"),
		.string_class = string,
		.narrow_oops = tk_jvm_static(vm, TK_JVM_NARROW_OOPS),
		.narrow_classes = tk_jvm_static(vm, TK_JVM_NARROW_CLASSES),
		.compact_headers = tk_jvm_static(vm, TK_JVM_COMPACT_HEADERS),
		.uses_zgc = tk_jvm_static(vm, TK_JVM_USES_ZGC),
		.oop_base = tk_jvm_static(vm, TK_JVM_OOP_BASE),
		.oop_shift = tk_jvm_static(vm, TK_JVM_OOP_SHIFT) % 64,
		.class_base = tk_jvm_static(vm, TK_JVM_CLASS_BASE),
		.class_shift = tk_jvm_static(vm, TK_JVM_CLASS_SHIFT) % 64,
	};
}

/* Generational ZGC keeps an address above its colour, of which one bit says how far above. */
static uint64_t uncolour(const struct tk_hotspot_objects *objects, uint64_t pointer)
{
	unsigned remapped = pointer >> 12 & 0xf;

	return objects->uses_zgc && pointer >> 48 && remapped
	           ? pointer >> (13 + __builtin_ctz(remapped))
	           : pointer;
}

uint64_t tk_hotspot_reference_at(const struct tk_hotspot_objects *objects,
                                 const struct tk_hotspot_vm *vm, uint64_t mem_addr)
{
	uint64_t word = tk_remote_word(&vm->remote, mem_addr);

	if (!objects->narrow_oops)
		return uncolour(objects, word);
	return (uint32_t)word ? objects->oop_base + ((word & UINT32_MAX) << objects->oop_shift) : 0;
}

uint64_t tk_hotspot_class_of(const struct tk_hotspot_objects *objects,
                             const struct tk_hotspot_vm *vm, uint64_t object)
{
	enum {
		COMPACT_CLASS_SHIFT = 42
	};
	uint64_t header[2];

	tk_remote_read(&vm->remote, object, header, sizeof(header));
	uint64_t narrow =
		objects->compact_headers ? header[0] >> COMPACT_CLASS_SHIFT : header[1] & UINT32_MAX;
	return objects->narrow_classes || objects->compact_headers
	           ? objects->class_base + (narrow << objects->class_shift)
	           : header[1];
}

static bool add_string(const struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm,
                       uint64_t string, struct tk_buffer *text)
{
	uint64_t array = tk_hotspot_reference_at(objects, vm, string + objects->string_value);
	uint64_t len_offset = objects->compact_headers ? 8 : objects->narrow_classes ? 12 : 16;
	/* The elements were aligned to 8 bytes until compact headers came. */
	uint64_t start =
		tk_jvm_has(vm, TK_JVM_COMPACT_HEADERS) ? len_offset + 4 : (len_offset + 11) / 8 * 8;
	uint64_t len = (uint32_t)tk_remote_word(&vm->remote, array + len_offset);
	/* JDK 8 has chars. Later ones have bytes, which are Latin-1 or UTF-16. */
	size_t unit = objects->string_coder &&
	                      !(uint8_t)tk_remote_word(&vm->remote, string + objects->string_coder)
	                  ? 1
	                  : 2;
	uint8_t bytes[LONGEST_NAME];
	size_t size = TK_MIN(objects->string_coder ? len : 2 * len, sizeof(bytes));
	struct tk_reader r = tk_jvm_copy(vm, array + start, bytes, size);

	for (uint32_t high = 0; tk_reader_left(&r) >= unit;)
		tk_hotspot_add_unit(text, (uint32_t)tk_read_uint(&r, unit), &high);
	return array && r.len == size &&
	       tk_hotspot_class_of(objects, vm, string) == objects->string_class &&
	       tk_hotspot_reference_at(objects, vm, string + objects->string_value) == array;
}

/* Before JDK 16 the JVM kept objects' addresses as they are. */
uint64_t tk_hotspot_handled(const struct tk_hotspot_objects *objects,
                            const struct tk_hotspot_vm *vm, uint64_t handle)
{
	return tk_jvm_has(vm, TK_JVM_HANDLE_TARGET)
	           ? uncolour(objects, tk_remote_word(&vm->remote, handle))
	           : handle;
}

uint64_t tk_hotspot_thread_object(const struct tk_hotspot_objects *objects,
                                  const struct tk_hotspot_vm *vm, uint64_t thread_mem_addr)
{
	return tk_hotspot_handled(objects, vm, tk_jvm_get(vm, thread_mem_addr, TK_JVM_THREAD_OBJECT));
}

bool tk_hotspot_add_thread_name(struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm,
                                uint64_t thread_mem_addr, struct tk_buffer *text)
{
	tk_hotspot_learn_objects(objects, vm);
	uint64_t object = tk_hotspot_thread_object(objects, vm, thread_mem_addr);
	uint64_t name = tk_hotspot_reference_at(objects, vm, object + objects->thread_name);

	return object && objects->thread_name && objects->string_value &&
	       tk_remote_word(&vm->remote, object + objects->thread_peer) == thread_mem_addr &&
	       add_string(objects, vm, name, text) &&
	       tk_hotspot_thread_object(objects, vm, thread_mem_addr) == object &&
	       tk_hotspot_reference_at(objects, vm, object + objects->thread_name) == name;
}

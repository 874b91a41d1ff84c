#include "runtime/hotspot/methods.h"

#include "base/clock.h"
#include "base/slice.h"

#define HAS_LINES 1 /* of a ConstMethod's flags */
/* Of a ConstMethod: its header, and in most the bytecodes and the lines too. */
#define FIRST_BYTES 512
#define LONGEST_LINE_TABLE (256 * TK_KIB)

/* What its methods share. It is read again in each epoch. */
struct class
{
	struct tk_age age;
	uint64_t mem_addr;
	uint64_t epoch;
	struct tk_buffer name;
	struct tk_buffer file;
};

static void free_class(void *class)
{
	tk_buffer_clear(&((struct class *)class)->name);
	tk_buffer_clear(&((struct class *)class)->file);
	free(class);
}

static void free_method(void *entry)
{
	struct tk_hotspot_method *method = entry;

	if (!method)
		return;
	free(method->routine.name);
	free(method->routine.file);
	free(method->routine.parameters);
	tk_vec_clear(&method->lines);
	free(method);
}
TK_DEFINE_AUTO(free_method, struct tk_hotspot_method)

void tk_hotspot_methods_sweep(struct tk_hotspot_methods *methods, const struct tk_aging *aging)
{
	tk_aging_sweep_map(aging, &methods->classes, free_class);
	tk_aging_sweep_map(aging, &methods->by_address, NULL);
	tk_aging_sweep_list(aging, &methods->all.raw, free_method);
}

void tk_hotspot_tidy_class_name(struct tk_buffer *name)
{
	static const char lambda[] = "$$Lambda";
	const char *text = tk_buffer_string(name);
	const char *counted = strstr(text, lambda);
	const char *address = strstr(text, "+0x") ?: strstr(text, "/0x");

	if (counted && strchr("$+/", counted[strlen(lambda)]))
		name->len = (size_t)(counted - text) + strlen(lambda);
	else if (address)
		name->len = (size_t)(address - text);
	for (size_t i = 0; i < name->len; i++)
		name->data[i] = name->data[i] == '/' ? '.' : name->data[i];
}

static uint64_t read_signed(struct tk_reader *r, bool skips_zero)
{
	uint64_t number = tk_hotspot_read_number(r, skips_zero);

	return number >> 1 ^ -(number & 1);
}

/* See CompressedLineNumberReadStream in method.cpp. `copy` is the start of the ConstMethod. */
static void read_lines(const struct tk_hotspot_vm *vm, struct tk_hotspot_method *method,
                       const struct tk_reader *copy)
{
	uint64_t start = tk_jvm_offset(vm, TK_JVM_CONSTANT_SIZE) + method->code_size;
	uint64_t end = tk_jvm_pick(vm, copy, TK_JVM_CONSTANT_WORDS) * sizeof(uint64_t);
	size_t size = TK_MIN(end - start, LONGEST_LINE_TABLE);
	tk_auto_free uint8_t *bytes = end > copy->len ? malloc(size + 1) : NULL;
	struct tk_reader r = tk_reader_at(copy, start);

	r = bytes ? tk_jvm_copy(vm, method->code_mem_addr + method->code_size, bytes, size)
	          : tk_read_slice(&r, size);
	bool skips_zero = vm->skips_zero;
	struct tk_hotspot_line entry = { 0 };

	for (uint8_t step; (step = tk_read_u8(&r));) {
		entry.first_index += step == UINT8_MAX ? read_signed(&r, skips_zero) : step >> 3U;
		entry.line += (uint32_t)(step == UINT8_MAX ? read_signed(&r, skips_zero) : step & 7U);
		if (r.bad || !tk_vec_push(&method->lines, entry))
			break;
	}
	if (!tk_vec_sort_by_key(&method->lines))
		method->lines.len = 0;
}

/* The path of its source within its package, or else that of its class. */
static void name_file(const struct tk_hotspot_vm *vm, uint64_t pool, uint64_t class,
                      const struct tk_buffer *class_name, struct tk_buffer *file)
{
	const uint8_t *dot = memrchr(class_name->data, '.', class_name->len);
	size_t folder_len = dot ? (size_t)(dot + 1 - class_name->data) : 0;
	uint64_t index =
		tk_jvm_get(vm, pool, TK_JVM_POOL_SOURCE) ?: tk_jvm_get(vm, class, TK_JVM_CLASS_SOURCE);

	for (size_t i = 0; i < folder_len; i++)
		tk_buffer_add_uint(file, class_name->data[i] == '.' ? '/' : class_name->data[i], 1);
	if (!tk_hotspot_add_constant(vm, pool, index, file))
		tk_buffer_printf(file, "%.*s.class", (int)(class_name->len - folder_len),
		                 class_name->data + folder_len);
}

/* See the JVM's specification, 4.3.3. */
void tk_hotspot_spell_parameters(const char *descriptor, struct tk_buffer *text)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const types[] = { "byte", "char", "double", "float",
		                                 "int",  "long", "short",  "boolean" };

	text->len = 0;
	if (*descriptor != '(')
		return;
	tk_buffer_add_string(text, "(");
	for (const char *at = descriptor + 1; *at && *at != ')'; at += !!*at) {
		size_t dimensions = strspn(at, "[");
		const char *letter = strchr(letters, *(at += dimensions));
		struct tk_slice type = tk_slice_of(*at && letter ? types[letter - letters] : "");

		if (*at == 'L') {
			type = tk_slice_basename(tk_slice_between(at + 1, strchrnul(at, ';')));
			at = tk_slice_end(type);
		}
		tk_buffer_printf(text, "%s%.*s", text->len > 1 ? ", " : "", (int)type.len, type.at);
		while (dimensions--)
			tk_buffer_add_string(text, "[]");
	}
	tk_buffer_add_string(text, ")");
}

static char *read_parameters(const struct tk_hotspot_vm *vm, uint64_t pool, uint64_t index)
{
	tk_auto(tk_buffer_clear) struct tk_buffer descriptor = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (tk_hotspot_add_constant(vm, pool, index, &descriptor))
		tk_hotspot_spell_parameters(tk_buffer_string(&descriptor), &text);
	return text.len ? strdup(tk_buffer_string(&text)) : NULL;
}

/* The class that has that constant pool, or NULL. Valid until the next call. */
static struct class *class_with(struct tk_hotspot_methods *methods, const struct tk_hotspot_vm *vm,
                                uint64_t pool)
{
	uint64_t mem_addr = pool ? tk_jvm_get(vm, pool, TK_JVM_POOL_CLASS) : 0;
	struct class *class = tk_map_get_pointer(&methods->classes, pool);

	if (class)
		tk_age_touch(&class->age, &vm->aging);
	if (class && class->mem_addr == mem_addr && vm->epoch && class->epoch == vm->epoch)
		return class;
	if (!mem_addr)
		return NULL;
	/* A class that has been redefined has a newer pool than its old methods. */
	uint64_t newest = tk_jvm_get(vm, mem_addr, TK_JVM_CLASS_POOL);
	if (newest != pool && tk_jvm_get(vm, newest, TK_JVM_POOL_CLASS) != mem_addr)
		return NULL;
	if (!class && (class = calloc(1, sizeof(*class)))) {
		class->age = tk_age_new(&vm->aging);
		if (!tk_map_put_pointer(&methods->classes, pool, class))
			free(tk_move(class));
	}
	if (!class)
		return NULL;
	class->epoch = class->name.len = class->file.len = 0;
	if (!tk_hotspot_add_symbol(vm, tk_jvm_get(vm, mem_addr, TK_JVM_CLASS_NAME), &class->name))
		return NULL;
	tk_hotspot_tidy_class_name(&class->name);
	if (!class->name.len)
		return NULL;
	name_file(vm, pool, mem_addr, &class->name, &class->file);
	class->mem_addr = mem_addr;
	class->epoch = vm->epoch;
	return class;
}

/* Returns `known` if it is that one still. */
static struct tk_hotspot_method *read_method(struct tk_hotspot_methods *methods,
                                             const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                             struct tk_hotspot_method *known)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	uint8_t bytes[FIRST_BYTES];
	uint64_t constant =
		mem_addr % sizeof(uint64_t) ? 0 : tk_jvm_get(vm, mem_addr, TK_JVM_METHOD_CONSTANT);
	struct tk_reader header = tk_jvm_copy(vm, constant, bytes, constant ? sizeof(bytes) : 0);
	uint64_t pool = tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_POOL);
	struct class *class = class_with(methods, vm, pool);

	if (!class)
		return NULL;
	tk_buffer_add(&name, class->name.data, class->name.len);
	tk_buffer_add_string(&name, ".");
	if (!tk_hotspot_add_constant(vm, pool, tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_NAME), &name))
		return NULL;
	uint64_t code_mem_addr = constant + tk_jvm_offset(vm, TK_JVM_CONSTANT_SIZE);
	if (known && known->code_mem_addr == code_mem_addr &&
	    !strcmp(known->routine.name, tk_buffer_string(&name)))
		return known;

	tk_auto(free_method_local) struct tk_hotspot_method *method = calloc(1, sizeof(*method));
	if (!method || !(method->routine.name = strdup(tk_buffer_string(&name))) ||
	    !(method->routine.file = strdup(tk_buffer_string(&class->file))))
		return NULL;
	method->age = tk_age_new(&vm->aging);
	method->routine.kind = TK_KIND_JAVA;
	method->routine.parameters =
		read_parameters(vm, pool, tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_SIGNATURE));
	method->code_mem_addr = code_mem_addr;
	method->code_size = tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_CODE_SIZE);
	if (tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_FLAGS) & HAS_LINES)
		read_lines(vm, method, &header);
	method->proof.since_ns = tk_now_ns();
	return tk_move(method);
}

struct tk_hotspot_method *tk_hotspot_method_at(struct tk_hotspot_methods *methods,
                                               const struct tk_hotspot_vm *vm, uint64_t mem_addr)
{
	struct tk_hotspot_method *known = tk_map_get_pointer(&methods->by_address, mem_addr);

	if (known)
		tk_age_touch(&known->age, &vm->aging);
	if (known && (known->proved_ns == vm->time_ns || tk_hotspot_holds(vm, &known->proof))) {
		known->proved_ns = vm->time_ns;
		return known;
	}
	struct tk_hotspot_method *method = read_method(methods, vm, mem_addr, known);
	if (method && method != known) {
		if (!tk_vec_push(&methods->all, method))
			free_method(tk_move(method));
		else
			tk_map_put_pointer(&methods->by_address, mem_addr, method);
	}
	if (method && tk_hotspot_prove(vm, &method->proof))
		method->proved_ns = vm->time_ns;
	return method;
}

uint32_t tk_hotspot_line_at(struct tk_hotspot_method *method, uint64_t index)
{
	if (index >= method->code_size)
		return 0;
	if (index + 1 != method->last_index) {
		size_t rank = tk_vec_rank(&method->lines, index);

		method->last_index = index + 1;
		method->last_line = rank ? method->lines.at[rank - 1].line : 0;
	}
	return method->last_line;
}

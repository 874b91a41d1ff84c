#include "runtime/hotspot/methods.h"

#include "base/clock.h"
#include "base/slice.h"

#define HAS_LINES 1 /* of a ConstMethod's flags */
#define LONGEST_HEADER 128
#define LONGEST_LINE_TABLE (256 * TK_KIB)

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

/* See CompressedLineNumberReadStream in method.cpp. */
static void read_lines(const struct tk_hotspot_vm *vm, struct tk_hotspot_method *method,
                       uint64_t end_mem_addr)
{
	uint64_t start_mem_addr = method->code_mem_addr + method->code_size;
	size_t size = TK_MIN(end_mem_addr - start_mem_addr, LONGEST_LINE_TABLE);
	tk_auto_free uint8_t *bytes = malloc(size + 1);
	struct tk_reader r = tk_jvm_copy(vm, start_mem_addr, bytes, bytes ? size : 0);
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

/* Returns `known` if it is that one still. */
static struct tk_hotspot_method *read_method(const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                             struct tk_hotspot_method *known)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };
	uint8_t bytes[LONGEST_HEADER];
	uint64_t constant =
		mem_addr % sizeof(uint64_t) ? 0 : tk_jvm_get(vm, mem_addr, TK_JVM_METHOD_CONSTANT);
	struct tk_reader header = tk_jvm_copy(vm, constant, bytes, constant ? sizeof(bytes) : 0);
	uint64_t pool = tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_POOL);
	uint64_t class = pool ? tk_jvm_get(vm, pool, TK_JVM_POOL_CLASS) : 0;

	/* A class that has been redefined has a newer pool than its old methods. */
	if (!class ||
	    tk_jvm_get(vm, tk_jvm_get(vm, class, TK_JVM_CLASS_POOL), TK_JVM_POOL_CLASS) != class ||
	    !tk_hotspot_add_symbol(vm, tk_jvm_get(vm, class, TK_JVM_CLASS_NAME), &name))
		return NULL;
	tk_hotspot_tidy_class_name(&name);
	if (!name.len)
		return NULL;
	name_file(vm, pool, class, &name, &file);
	tk_buffer_add_string(&name, ".");
	if (!tk_hotspot_add_constant(vm, pool, tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_NAME), &name))
		return NULL;
	uint64_t code_mem_addr = constant + tk_jvm_offset(vm, TK_JVM_CONSTANT_SIZE);
	if (known && known->code_mem_addr == code_mem_addr &&
	    !strcmp(known->routine.name, tk_buffer_string(&name)))
		return known;

	tk_auto(free_method_local) struct tk_hotspot_method *method = calloc(1, sizeof(*method));
	if (!method || !(method->routine.name = strdup(tk_buffer_string(&name))) ||
	    !(method->routine.file = strdup(tk_buffer_string(&file))))
		return NULL;
	method->age = tk_age_new(&vm->aging);
	method->routine.kind = TK_KIND_JAVA;
	method->routine.parameters =
		read_parameters(vm, pool, tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_SIGNATURE));
	method->code_mem_addr = code_mem_addr;
	method->code_size = tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_CODE_SIZE);
	if (tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_FLAGS) & HAS_LINES)
		read_lines(vm, method,
		           constant + tk_jvm_pick(vm, &header, TK_JVM_CONSTANT_WORDS) * sizeof(uint64_t));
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
	struct tk_hotspot_method *method = read_method(vm, mem_addr, known);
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

uint32_t tk_hotspot_line_at(const struct tk_hotspot_method *method, uint64_t index)
{
	size_t rank = tk_vec_rank(&method->lines, index);

	return rank && index < method->code_size ? method->lines.at[rank - 1].line : 0;
}

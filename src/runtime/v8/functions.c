#include "runtime/v8/functions.h"

#include "base/hash.h"
#include "base/text.h"

#define DEBUG_INFO_SCRIPT 24
/* From this many on, a scope has its locals' names in one table. */
#define MANY_LOCALS 75

static size_t size_of(const struct tk_v8_function *function)
{
	return sizeof(*function) + strlen(function->routine.name);
}

static void free_function(void *function)
{
	free(((struct tk_v8_function *)function)->routine.name);
	free(function);
}

static void free_script(void *script)
{
	tk_v8_script_free(script);
}

size_t tk_v8_functions_sweep(struct tk_v8_functions *functions, const struct tk_aging *aging)
{
	size_t size = 0;

	tk_aging_sweep_map(aging, &functions->all, free_function);
	for (size_t i = 0; i < functions->all.cap; i++) {
		const struct tk_v8_function *function = tk_map_pointer(functions->all.slots[i].value);

		if (!function)
			continue;
		tk_age_keep_for(&function->script->age, &function->age);
		size += size_of(function);
	}
	tk_aging_sweep_map(aging, &functions->scripts, free_script);
	for (size_t i = 0; i < functions->scripts.cap; i++) {
		const struct tk_v8_script *script = tk_map_pointer(functions->scripts.slots[i].value);

		size += script ? tk_v8_script_size(script) : 0;
	}
	return size;
}

void tk_v8_functions_clear(struct tk_v8_functions *functions)
{
	tk_v8_functions_sweep(functions, TK_AGING_END);
	tk_v8_isolates_clear(&functions->isolates);
	tk_map_clear(&functions->heap.types);
}

struct heading {
	struct tk_buffer name;
	uint32_t start; /* the position of its parameters */
};

static void heading_clear(struct heading *heading)
{
	tk_buffer_clear(&heading->name);
}

/* After a ScopeInfo's locals come the function's name and a Smi, and the name that V8 has inferred
 * if it is no whole script. Its positions follow those, unless there is room for them in front. See
 * src/objects/scope-info.tq. */
static bool read_heading(struct tk_v8_heap *heap, uint64_t reference, struct heading *heading)
{
	struct tk_v8_object scope = tk_v8_load(heap, reference);
	int64_t count_at = (heap->at[TK_V8_SCOPE_LOCAL_COUNT] + INT64_C(1)) * TK_V8_WORD;
	int64_t locals_at = (heap->at[TK_V8_SCOPE_LOCALS] + INT64_C(1)) * TK_V8_WORD;
	uint64_t count = (uint32_t)tk_v8_smi(tk_v8_member(&scope, count_at));
	uint64_t words[4];

	if (!tk_v8_is(heap, &scope, TK_V8_TYPE_SCOPE))
		return false;
	memset(words, 0, sizeof(words));
	heap->remote.read(&heap->remote,
	                  reference - 1 + (uint64_t)locals_at +
	                      (count + (count < MANY_LOCALS ? count : 1)) * TK_V8_WORD,
	                  (uint8_t *)words, sizeof(words));
	heading->start = (uint32_t)tk_v8_smi(
		locals_at > count_at + TK_V8_WORD ? tk_v8_member(&scope, count_at + TK_V8_WORD) : words[3]);
	if (tk_v8_is_reference(words[0]) && !tk_v8_add_utf8(heap, words[0], &heading->name))
		return false;
	if (!heading->name.len)
		tk_v8_add_utf8(heap, words[2], &heading->name);
	return true;
}

static size_t units_in(const char *text)
{
	size_t count = 0;

	while (*text)
		count += tk_utf8_next(&text) > 0xffff ? 2 : 1;
	return count;
}

/* A minifier's map has the first name of the identifier that comes just before the parameters. */
static char *full_name(const struct tk_v8_script *script, struct heading *heading, uint32_t line)
{
	const char *name = tk_buffer_string(&heading->name);
	const char *class = tk_v8_class_at(&script->classes, heading->start);
	size_t units = units_in(name);
	tk_auto(tk_buffer_clear) struct tk_buffer full = { 0 };

	if (*name && units <= heading->start)
		name = tk_v8_script_place(script, heading->start - units).name ?: name;
	if (!*name && !heading->start)
		tk_buffer_add_string(&full, "(top level)");
	else if (!*name)
		tk_buffer_printf(&full, "(anonymous:%u)", line);
	else if (class && strcmp(class, name) != 0 && !strchr(name, '.'))
		tk_buffer_printf(&full, "%s.%s", class, name);
	else
		tk_buffer_add_string(&full, name);
	return full.failed ? NULL : strdup(tk_buffer_string(&full));
}

static struct tk_v8_script *script_of(struct tk_v8_functions *functions,
                                      struct tk_v8_isolate *isolate, uint64_t reference,
                                      uint64_t key)
{
	struct tk_v8_script *script = tk_map_get_pointer(&functions->scripts, key);

	if (script || !(script = tk_v8_script_read(&functions->heap, reference)))
		return script;
	if (!tk_v8_isolate_was_still(isolate, &functions->heap) ||
	    !tk_map_put_pointer(&functions->scripts, key, script)) {
		tk_v8_script_free(script);
		return NULL;
	}
	script->age = tk_age_new(&functions->aging);
	functions->size += tk_v8_script_size(script);
	return script;
}

static struct tk_v8_function *add_function(struct tk_v8_functions *functions,
                                           struct tk_v8_script *script, struct heading *heading,
                                           uint64_t key)
{
	struct tk_v8_place place = tk_v8_script_place(script, heading->start);
	tk_auto_free struct tk_v8_function *function = malloc(sizeof(*function));
	tk_auto_free char *name = full_name(script, heading, place.line);

	if (!function || !name || !tk_map_put_pointer(&functions->all, key, function))
		return NULL;
	*function =
		(struct tk_v8_function){ tk_age_new(&functions->aging),
		                         { tk_move(name), (char *)place.file, .kind = TK_KIND_JAVASCRIPT },
		                         script };
	functions->size += size_of(function);
	return tk_move(function);
}

struct tk_v8_function *tk_v8_function_of(struct tk_v8_functions *functions,
                                         struct tk_v8_isolate *isolate, uint64_t reference)
{
	tk_auto(heading_clear) struct heading heading = { 0 };
	struct tk_v8_heap *heap = &functions->heap;
	struct tk_v8_object shared = tk_v8_load(heap, reference);

	if (tk_v8_is(heap, &shared, TK_V8_TYPE_SHARED_WRAPPER))
		shared = tk_v8_load(heap, tk_v8_member(&shared, TK_V8_WORD));
	if (!tk_v8_is(heap, &shared, TK_V8_TYPE_SHARED))
		return NULL;
	uint64_t script_reference = tk_v8_member(&shared, heap->at[TK_V8_SHARED_SCRIPT]);
	struct tk_v8_object script = tk_v8_load(heap, script_reference);
	if (tk_v8_is(heap, &script, TK_V8_TYPE_DEBUG_INFO))
		script = tk_v8_load(heap, script_reference = tk_v8_member(&script, DEBUG_INFO_SCRIPT));
	if (!tk_v8_is(heap, &script, TK_V8_TYPE_SCRIPT))
		return NULL;
	/* A script's id follows its line ends, and a function's number in it follows its flags. */
	uint64_t script_key =
		isolate->number << 32 |
		(uint32_t)tk_v8_smi(tk_v8_member(&script, heap->at[TK_V8_SCRIPT_LINE_ENDS] + TK_V8_WORD));
	uint32_t number = tk_v8_member(&shared, heap->at[TK_V8_SHARED_FLAGS]) >> 32;
	uint64_t key = tk_hash_u64(script_key) + number;
	struct tk_v8_function *known = tk_map_get_pointer(&functions->all, key);

	if (known)
		tk_age_touch(&known->age, &functions->aging);
	if (known || isolate->is_in_major)
		return known;
	uint64_t epoch = isolate->epoch;
	if (number &&
	    !read_heading(heap, tk_v8_member(&shared, heap->at[TK_V8_SHARED_SCOPE]), &heading))
		return NULL;
	struct tk_v8_script *source = script_of(functions, isolate, script_reference, script_key);
	return source && tk_v8_isolate_was_still(isolate, heap) && isolate->epoch == epoch
	           ? add_function(functions, source, &heading, key)
	           : NULL;
}

/* A bundle's function has its lines in one source, but for what was inlined into it. */
uint32_t tk_v8_line_at(const struct tk_v8_function *function, uint64_t position)
{
	struct tk_v8_place place = tk_v8_script_place(function->script, position);

	return place.file == function->routine.file ? place.line : 0;
}

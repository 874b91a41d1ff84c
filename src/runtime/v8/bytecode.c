#include "runtime/v8/bytecode.h"

#define OLD_TABLE_OFFSET 32

static size_t size_of(const struct tk_v8_bytecode *bytecode)
{
	return sizeof(*bytecode) + bytecode->sources.cap * sizeof(*bytecode->sources.at);
}

static void free_bytecode(void *bytecode)
{
	tk_vec_clear(&((struct tk_v8_bytecode *)bytecode)->sources);
	free(bytecode);
}

size_t tk_v8_bytecodes_sweep(struct tk_map *all, const struct tk_aging *aging)
{
	size_t size = 0;

	tk_aging_sweep_map(aging, all, free_bytecode);
	for (size_t i = 0; i < all->cap; i++) {
		const struct tk_v8_bytecode *bytecode = tk_map_pointer(all->slots[i].value);

		if (!bytecode || !bytecode->function)
			continue;
		tk_age_keep_for(&bytecode->function->age, &bytecode->age);
		size += size_of(bytecode);
	}
	return size;
}

static uint64_t unwrap(struct tk_v8_heap *heap, uint64_t data, const struct tk_v8_object *object)
{
	if (tk_v8_is(heap, object, TK_V8_TYPE_INTERPRETER_DATA))
		return tk_v8_member(object, TK_V8_WORD);
	return tk_v8_is(heap, object, TK_V8_TYPE_BYTECODE) ? data : 0;
}

uint64_t tk_v8_bytecode_of_code(struct tk_v8_heap *heap, const struct tk_v8_object *code)
{
	uint64_t data = tk_v8_member(code, tk_v8_code_data_offset(heap));
	struct tk_v8_object object = tk_v8_load(heap, data);

	return unwrap(heap, data, &object);
}

uint64_t tk_v8_bytecode_of(struct tk_v8_heap *heap, uint64_t shared)
{
	uint64_t data = tk_v8_field(heap, shared, heap->at[TK_V8_SHARED_DATA]);
	struct tk_v8_object object = tk_v8_load(heap, data);

	return tk_v8_is(heap, &object, TK_V8_TYPE_CODE) ? tk_v8_bytecode_of_code(heap, &object)
	                                                : unwrap(heap, data, &object);
}

static void read_sources(struct tk_v8_heap *heap, uint64_t reference, struct tk_v8_bytecode *found)
{
	tk_auto(tk_buffer_clear) struct tk_buffer table = { 0 };
	struct tk_v8_object bytecode = tk_v8_load(heap, reference);
	int32_t wrapper = heap->at[TK_V8_BYTECODE_WRAPPER];

	found->length = (uint32_t)tk_v8_smi(tk_v8_member(&bytecode, TK_V8_WORD));
	if (tk_v8_add_byte_array(
			heap, tk_v8_member(&bytecode, wrapper ? wrapper + TK_V8_WORD : OLD_TABLE_OFFSET),
			&table))
		tk_v8_decode_sources(&found->sources, tk_buffer_reader(&table));
}

static struct tk_v8_function *function_with(struct tk_v8_functions *functions,
                                            struct tk_v8_isolate *isolate, uint64_t shared,
                                            uint64_t bytecode)
{
	return tk_v8_bytecode_of(&functions->heap, shared) == bytecode
	           ? tk_v8_function_of(functions, isolate, shared)
	           : NULL;
}

const struct tk_v8_bytecode *tk_v8_bytecode_at(struct tk_map *all,
                                               struct tk_v8_functions *functions, uint64_t bytecode,
                                               uint64_t closure, uint64_t time_ns)
{
	struct tk_v8_heap *heap = &functions->heap;
	struct tk_v8_bytecode *known = tk_map_get_pointer(all, bytecode);

	if (known)
		tk_age_touch(&known->age, &functions->aging);
	if (known && tk_v8_proof_is_current(&known->proof, heap, time_ns))
		return known;
	struct tk_v8_isolate *isolate =
		tk_v8_is_reference(bytecode)
			? tk_v8_isolate_at(&functions->isolates, heap, bytecode, time_ns)
			: NULL;
	if (!isolate)
		return NULL;
	uint64_t epoch = isolate->epoch;
	struct tk_v8_bytecode found = { tk_age_new(&functions->aging),
		                            .shared = known ? known->shared : 0 };
	if (!(found.function = function_with(functions, isolate, found.shared, bytecode))) {
		found.shared = tk_v8_field(heap, closure, heap->at[TK_V8_CLOSURE_SHARED]);
		found.function = function_with(functions, isolate, found.shared, bytecode);
	}
	if (known && tk_v8_proof_renew(&known->proof, isolate, (uintptr_t)found.function, epoch)) {
		known->shared = found.shared;
		return known;
	}
	if (!found.function)
		return NULL;
	read_sources(heap, bytecode, &found);
	if (!known && (known = calloc(1, sizeof(*known))) && !tk_map_put_pointer(all, bytecode, known))
		free(tk_move(known));
	if (!known || !tk_v8_isolate_was_still(isolate, heap) || isolate->epoch != epoch) {
		tk_vec_clear(&found.sources);
		return NULL;
	}
	found.proof = tk_v8_proof_new(isolate, (uintptr_t)found.function);
	functions->size += size_of(&found);
	tk_vec_clear(&known->sources);
	*known = found;
	return known;
}

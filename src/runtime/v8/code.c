#include "runtime/v8/code.h"

#include "base/hash.h"

#define CHUNK_SIZE (4 * TK_KIB)
#define LARGEST_CODE TK_MIB
/* In src/objects/code-kind.h. All after the baseline's are optimised. */
#define KIND_REGEXP 3
#define ARRAY_START 16
#define WEAK_BIT UINT64_C(2)

static void code_free(struct tk_v8_code *code)
{
	if (!code)
		return;
	tk_vec_clear(&code->runs);
	tk_vec_clear(&code->inlinings);
	free(code);
}

TK_DEFINE_AUTO(code_free, struct tk_v8_code)

static size_t size_of(const struct tk_v8_code *code)
{
	return sizeof(*code) + code->runs.cap * sizeof(*code->runs.at);
}

static void keep_functions(const struct tk_v8_code *code)
{
	if (code->function)
		tk_age_keep_for(&code->function->age, &code->age);
	for (size_t i = 0; i < code->inlinings.len; i++) {
		if (code->inlinings.at[i].function)
			tk_age_keep_for(&code->inlinings.at[i].function->age, &code->age);
	}
}

size_t tk_v8_codes_sweep(struct tk_v8_codes *codes, const struct tk_aging *aging)
{
	size_t kept = 0;
	size_t size = 0;

	for (size_t i = 0; i < codes->sorted.len; i++) {
		struct tk_v8_code *code = codes->sorted.at[i].code;

		if (tk_aging_is_stale(aging, &code->age)) {
			code_free(code);
			continue;
		}
		keep_functions(code);
		size += size_of(code);
		codes->sorted.at[kept++] = codes->sorted.at[i];
	}
	codes->sorted.len = kept;
	if (!kept)
		tk_vec_clear(&codes->sorted);
	return size;
}

/* The state of one reading. */
struct reading {
	struct tk_v8_codes *codes;
	struct tk_v8_functions *functions;
	struct tk_v8_heap *heap;
	struct tk_v8_isolate *isolate;
	struct tk_v8_object object; /* the Code */
	struct tk_v8_code head;     /* without its tables */
	uint64_t data[16];          /* for deoptimising it */
};

/* Before Node 20 a Code holds its instructions. Later an InstructionStream does, and points at it.
 * False unless those have the address. */
static bool read_extent(struct reading *r, uint64_t holder, uint64_t mem_addr)
{
	const int32_t *at = r->heap->at;
	bool is_apart = at[TK_V8_TYPE_INSTRUCTIONS];

	r->object = tk_v8_load(r->heap, holder);
	if (is_apart && !tk_v8_is(r->heap, &r->object, TK_V8_TYPE_INSTRUCTIONS))
		return false;
	if (is_apart)
		r->object = tk_v8_load(r->heap, tk_v8_member(&r->object, TK_V8_WORD));
	r->head = (struct tk_v8_code){
		tk_age_new(&r->functions->aging),
		is_apart ? tk_v8_member(&r->object, at[TK_V8_CODE_START])
				 : holder - 1 + (uint64_t)at[TK_V8_CODE_START],
		(uint32_t)tk_v8_member(&r->object, at[TK_V8_CODE_SIZE]),
		holder,
	};
	return tk_v8_is(r->heap, &r->object, TK_V8_TYPE_CODE) &&
	       r->head.mem_addr - holder < CHUNK_SIZE && mem_addr - r->head.mem_addr < r->head.size;
}

static bool is_holder_map(struct reading *r, uint64_t word)
{
	const int32_t *at = r->heap->at;

	if (r->codes->holder_map || !tk_v8_is_reference(word) || word >> 48)
		return word && word == r->codes->holder_map;
	if (tk_v8_type_of_map(r->heap, word) ==
	    (uint32_t)(at[TK_V8_TYPE_INSTRUCTIONS] ?: at[TK_V8_TYPE_CODE]))
		r->codes->holder_map = word;
	return r->codes->holder_map;
}

/* Looks back for the nearest header. Each heap can have its own maps, so a miss forgets that. */
static bool find_extent(struct reading *r, uint64_t mem_addr)
{
	uint64_t words[CHUNK_SIZE / TK_V8_WORD];

	for (uint64_t end = mem_addr - mem_addr % TK_V8_WORD; mem_addr - end < LARGEST_CODE;) {
		uint64_t start = (end - 1) - (end - 1) % CHUNK_SIZE;

		if (!tk_remote_read(&r->heap->remote, start, words, end - start))
			break;
		for (; end > start; end -= TK_V8_WORD) {
			if (is_holder_map(r, words[(end - start) / TK_V8_WORD - 1]))
				return read_extent(r, end - TK_V8_WORD + 1, mem_addr);
		}
	}
	r->codes->holder_map = 0;
	return false;
}

static uint64_t data_at(const struct reading *r, int32_t index)
{
	return (uint32_t)index < TK_COUNT(r->data) ? r->data[index] : 0;
}

/* Fills the rest of the head, and returns what tells this code from another at its address. */
static uint64_t identify(struct reading *r)
{
	const int32_t *at = r->heap->at;
	int32_t kind = (int32_t)tk_v8_member(&r->object, at[TK_V8_CODE_FLAGS]) & at[TK_V8_KIND_MASK];
	uint64_t data = tk_v8_member(&r->object, tk_v8_code_data_offset(r->heap));
	uint64_t identity = tk_hash_u64(r->head.size << 8 | (uint8_t)kind) | 1;

	r->head.kind = kind > at[TK_V8_KIND_BASELINE]    ? TK_V8_CODE_OPTIMISED
	               : kind == at[TK_V8_KIND_BASELINE] ? TK_V8_CODE_BASELINE
	               : kind == KIND_REGEXP             ? TK_V8_CODE_REGEXP
	                                                 : TK_V8_CODE_STUB;
	if (r->head.kind == TK_V8_CODE_BASELINE)
		r->head.bytecode = tk_v8_bytecode_of_code(r->heap, &r->object);
	if (r->head.kind != TK_V8_CODE_OPTIMISED)
		return identity ^ r->head.bytecode << 1;
	/* V8 empties the data of code that it has thrown away. */
	memset(r->data, 0, sizeof(r->data));
	if (tk_v8_smi(tk_v8_field(r->heap, data, TK_V8_WORD)) > at[TK_V8_DEOPT_INLININGS])
		r->heap->remote.read(&r->heap->remote, data - 1 + ARRAY_START, (uint8_t *)r->data,
		                     sizeof(r->data));
	r->head.function =
		tk_v8_function_of(r->functions, r->isolate, data_at(r, at[TK_V8_DEOPT_INLININGS] - 1));
	return r->head.function
	           ? identity ^ (uintptr_t)r->head.function ^ data_at(r, at[TK_V8_DEOPT_ID]) << 1
	           : 0;
}

/* Each has the source of its call, and an index in the literals; or -1 for the code's own function.
 */
static bool read_inlinings(struct reading *r, struct tk_v8_code *code)
{
	tk_auto(tk_buffer_clear) struct tk_buffer table = { 0 };
	uint64_t literals = data_at(r, r->heap->at[TK_V8_DEOPT_LITERALS]);
	bool ok = tk_v8_add_byte_array(r->heap, data_at(r, r->heap->at[TK_V8_DEOPT_INLININGS]), &table);

	for (struct tk_reader entries = tk_buffer_reader(&table);
	     ok && tk_reader_left(&entries) && code->inlinings.len < UINT16_MAX;) {
		struct tk_v8_inlining inlining = { code->function, tk_read_u64(&entries) };
		int64_t index = (int32_t)tk_read_u64(&entries);

		if (index >= 0)
			inlining.function = tk_v8_function_of(
				r->functions, r->isolate,
				tk_v8_field(r->heap, literals, ARRAY_START + index * TK_V8_WORD) & ~WEAK_BIT);
		ok = tk_vec_push(&code->inlinings, inlining);
	}
	return ok;
}

static void read_tables(struct reading *r, struct tk_v8_code *code)
{
	tk_auto(tk_buffer_clear) struct tk_buffer table = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer bytecode = { 0 };
	uint64_t reference = tk_v8_member(&r->object, tk_v8_code_data_offset(r->heap) + TK_V8_WORD);

	if (code->kind < TK_V8_CODE_BASELINE || !tk_v8_add_byte_array(r->heap, reference, &table))
		return;
	if (code->kind == TK_V8_CODE_OPTIMISED && table.len && read_inlinings(r, code))
		tk_v8_decode_sources(&code->runs, tk_buffer_reader(&table));
	if (code->kind == TK_V8_CODE_BASELINE &&
	    tk_v8_add_elements(r->heap, code->bytecode, r->heap->at[TK_V8_BYTECODE_START], 1,
	                       &bytecode))
		tk_v8_decode_baseline(&code->runs, tk_buffer_reader(&table), tk_buffer_reader(&bytecode),
		                      r->codes->layout);
}

/* Takes the code, in place of any that it overlaps. */
static bool insert(struct tk_v8_codes *codes, struct tk_v8_code *code)
{
	__auto_type sorted = &codes->sorted;
	size_t end = tk_vec_rank(sorted, code->mem_addr + code->size - 1);
	size_t first = end;

	if (!tk_vec_reserve(sorted, sorted->len + 1))
		return false;
	for (; first &&
	       sorted->at[first - 1].mem_addr + sorted->at[first - 1].code->size > code->mem_addr;
	     first--)
		code_free(sorted->at[first - 1].code);
	memmove(&sorted->at[first + 1], &sorted->at[end], (sorted->len - end) * sizeof(*sorted->at));
	sorted->len = sorted->len + first + 1 - end;
	sorted->at[first] = (struct tk_v8_code_slot){ code->mem_addr, code };
	return true;
}

static const struct tk_v8_code *add_code(struct reading *r, uint64_t identity, uint64_t epoch)
{
	tk_auto(code_free_local) struct tk_v8_code *code = malloc(sizeof(*code));

	if (!code)
		return NULL;
	*code = r->head;
	read_tables(r, code);
	if (!tk_v8_isolate_was_still(r->isolate, r->heap) || r->isolate->epoch != epoch ||
	    !insert(r->codes, code))
		return NULL;
	code->proof = tk_v8_proof_new(r->isolate, identity);
	r->functions->size += size_of(code);
	return tk_move(code);
}

const struct tk_v8_code *tk_v8_code_at(struct tk_v8_codes *codes, struct tk_v8_functions *functions,
                                       uint64_t mem_addr, uint64_t time_ns,
                                       struct tk_v8_isolate **isolate)
{
	size_t rank = tk_vec_rank(&codes->sorted, mem_addr);
	struct tk_v8_code *known = rank ? codes->sorted.at[rank - 1].code : NULL;

	known = known && mem_addr - known->mem_addr < known->size ? known : NULL;
	*isolate = known ? known->proof.isolate : NULL;
	if (known)
		tk_age_touch(&known->age, &functions->aging);
	if (known && tk_v8_proof_is_current(&known->proof, &functions->heap, time_ns))
		return known;
	struct reading r = { codes, functions, &functions->heap,
		                 tk_v8_isolate_at(&functions->isolates, &functions->heap, mem_addr,
		                                  time_ns) };
	*isolate = r.isolate ?: *isolate;
	if (!r.isolate)
		return NULL;
	uint64_t epoch = r.isolate->epoch;
	bool is_in_place = known && read_extent(&r, known->holder, mem_addr);
	uint64_t identity = is_in_place || find_extent(&r, mem_addr) ? identify(&r) : 0;

	if (is_in_place && tk_v8_proof_renew(&known->proof, r.isolate, identity, epoch))
		return known;
	return identity && !r.isolate->is_in_major ? add_code(&r, identity, epoch) : NULL;
}

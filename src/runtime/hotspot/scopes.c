/* A record (a PcDesc) comes at the end of the instructions that it is about. A call to a stub or to
 * a leaf routine of the JVM is no safepoint. C2 often gives it no record, or one that is left over
 * from code elsewhere in the method. So such a call gets only those inlined methods that two
 * records around it agree on. */
#include "runtime/hotspot/scopes.h"

#define MOST_SCOPES 256
/* From JDK 19 a no-op of this size follows each call, and a leaf call's record comes after it. */
#define POST_CALL_NOP_SIZE 8
#define RECORDS_BEFORE 3 /* in which to look for the code that prepares a call */
#define NEAR_BYTECODES 32
#define INVOKEVIRTUAL 0xb6
#define INVOKEDYNAMIC 0xba

struct chain {
	tk_hotspot_scopes scopes; /* innermost first; empty if they could not be read */
	bool has_values;          /* only a safepoint lists variables and operands */
};

static void chain_clear(struct chain *chain)
{
	tk_vec_clear(&chain->scopes);
}

/* A scope begins with its caller's offset, its method's index, its bytecode's index plus 1, and the
 * offsets of its lists of variables and of operands. */
static struct chain read_chain(const struct tk_hotspot_blob *blob, const struct tk_hotspot_vm *vm,
                               size_t record)
{
	uint32_t offset = record < blob->records.len ? blob->records.at[record].scope : 0;
	struct tk_hotspot_scope scope = { 0 };
	struct chain chain = { 0 };

	while (offset && chain.scopes.len < MOST_SCOPES) {
		uint8_t bytes[25];
		struct tk_reader r = tk_jvm_copy(vm, blob->scopes_mem_addr + offset, bytes, sizeof(bytes));

		offset = tk_hotspot_read_number(&r, vm->skips_zero);
		uint64_t method = tk_hotspot_read_number(&r, vm->skips_zero) - UINT64_C(1);
		scope.method_mem_addr =
			tk_remote_word(&vm->remote, blob->metadata_mem_addr + method * sizeof(uint64_t));
		scope.index = tk_hotspot_read_number(&r, vm->skips_zero);
		scope.index -= scope.index > 0;
		for (int list = 0; list < 2; list++)
			chain.has_values |= tk_hotspot_read_number(&r, vm->skips_zero) != 0;
		if (r.bad || !tk_vec_push(&chain.scopes, scope))
			break;
	}
	if (offset || scope.method_mem_addr != blob->method_mem_addr)
		chain.scopes.len = 0;
	return chain;
}

static bool is_at_call(const struct tk_hotspot_scope *scope, struct tk_hotspot_methods *methods,
                       const struct tk_hotspot_vm *vm)
{
	const struct tk_hotspot_method *method =
		tk_hotspot_method_at(methods, vm, scope->method_mem_addr);
	uint8_t bytecode;

	return method && scope->index < method->code_size &&
	       tk_remote_read(&vm->remote, method->code_mem_addr + scope->index, &bytecode, 1) &&
	       bytecode >= INVOKEVIRTUAL && bytecode <= INVOKEDYNAMIC;
}

/* Counts the outer scopes that are calls of the same methods from the same places. */
static size_t count_shared(const tk_hotspot_scopes *a, const tk_hotspot_scopes *b)
{
	size_t count = 0;

	while (count < TK_MIN(a->len, b->len)) {
		const struct tk_hotspot_scope *in_a = &a->at[a->len - 1 - count];
		const struct tk_hotspot_scope *in_b = &b->at[b->len - 1 - count];

		if (in_a->method_mem_addr != in_b->method_mem_addr)
			break;
		count++;
		if (in_a->index != in_b->index)
			break;
	}
	return count;
}

/* Cuts the chain of the record at or after a leaf call down to what is known of that call. It
 * keeps its bytecode, and so its line, only if an earlier record is from just before it. */
static void keep_agreed(struct chain *chain, const struct tk_hotspot_spot *spot, size_t record,
                        struct tk_hotspot_methods *methods, const struct tk_hotspot_vm *vm)
{
	const struct tk_hotspot_blob *blob = spot->blob;
	tk_hotspot_scopes *scopes = &chain->scopes;
	bool seems_its_own =
		!chain->has_values &&
		blob->records.at[record].code_offset - spot->code_offset <= POST_CALL_NOP_SIZE &&
		is_at_call(&scopes->at[0], methods, vm);
	size_t kept = 1;

	if (seems_its_own && blob->tier == TK_TIER_BASELINE)
		return;
	for (size_t i = record - TK_MIN(record, seems_its_own ? RECORDS_BEFORE : 1); i < record; i++) {
		tk_auto(chain_clear) struct chain other = read_chain(blob, vm, i);
		size_t shared = count_shared(scopes, &other.scopes);

		if (shared == scopes->len) {
			uint64_t index = other.scopes.at[other.scopes.len - shared].index;

			/* A leftover is on many instructions, so the same place again proves nothing. */
			if (index == scopes->at[0].index && other.scopes.len == shared)
				continue;
			if (seems_its_own && scopes->at[0].index - index <= NEAR_BYTECODES)
				return;
		}
		kept = TK_MAX(kept, shared);
	}
	memmove(scopes->at, scopes->at + scopes->len - kept, kept * sizeof(*scopes->at));
	scopes->len = kept;
	scopes->at[0].index = TK_HOTSPOT_NO_INDEX;
}

void tk_hotspot_read_scopes(struct tk_hotspot_spot *spot, bool is_exact,
                            struct tk_hotspot_methods *methods, const struct tk_hotspot_vm *vm)
{
	if (spot->has_scopes)
		return;
	spot->has_scopes = true;
	size_t record = tk_vec_rank(&spot->blob->records, spot->code_offset - spot->is_return);
	struct chain chain = read_chain(spot->blob, vm, record);
	if (spot->is_return && chain.scopes.len && !is_exact)
		keep_agreed(&chain, spot, record, methods, vm);
	spot->scopes = chain.scopes;
}

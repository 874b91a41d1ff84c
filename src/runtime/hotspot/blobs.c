#include "runtime/hotspot/blobs.h"

#include "base/clock.h"
#include "base/text.h"

#define LONGEST_HEADER 512
#define FREE_SEGMENT 0xff
#define MOST_MAP_READS 4096
#define MOST_RECORD_BYTES (4 * TK_MIB)
#define STRETCH 1024
#define FIRST_OPTIMISING_LEVEL 4
/* Code can also be freed because it is outdated, but only after it has been off all stacks for a
 * whole collection or sweep. */
#define TRUST_NS (100 * TK_MS)
#define LONGEST_TRUST_NS TK_SECOND

struct tk_span tk_hotspot_cache_open(struct tk_hotspot_cache *cache, const struct tk_hotspot_vm *vm)
{
	uint64_t list = tk_jvm_static(vm, TK_JVM_HEAPS);
	uint64_t count = list ? tk_jvm_get(vm, list, TK_JVM_LIST_LEN) : 1;
	uint64_t heaps[TK_HOTSPOT_MOST_HEAPS] = { tk_jvm_static(vm, TK_JVM_ONE_HEAP) };
	uint64_t start = UINT64_MAX;
	uint64_t end = 0;

	count = TK_MIN(count, TK_COUNT(heaps));
	if (list)
		tk_remote_read(&vm->remote, tk_jvm_get(vm, list, TK_JVM_LIST_DATA), heaps,
		               count * sizeof(*heaps));
	for (size_t i = 0; i < count; i++) {
		uint64_t memory = heaps[i] + tk_jvm_offset(vm, TK_JVM_HEAP_MEMORY);
		uint64_t low = tk_jvm_get(vm, memory, TK_JVM_SPACE_LOW);
		uint64_t limit = tk_jvm_get(vm, memory, TK_JVM_SPACE_LIMIT);

		if (!low || limit <= low)
			continue;
		cache->heaps[i] = (struct tk_hotspot_heap){
			low,
			limit - low,
			tk_jvm_get(vm, heaps[i] + tk_jvm_offset(vm, TK_JVM_HEAP_MAP), TK_JVM_SPACE_LOW),
			tk_jvm_get(vm, heaps[i], TK_JVM_HEAP_SHIFT) % 32,
		};
		start = TK_MIN(start, low);
		end = TK_MAX(end, limit);
	}
	return end ? (struct tk_span){ start, .len = end - start } : (struct tk_span){ 0 };
}

static void free_blob(void *entry)
{
	struct tk_hotspot_blob *blob = entry;

	free(blob->routine.name);
	tk_vec_clear(&blob->records);
	free(blob);
}

static void free_spot(void *spot)
{
	tk_vec_clear(&((struct tk_hotspot_spot *)spot)->scopes);
	free(spot);
}

static void keep_parts(const struct tk_hotspot_spot *spot)
{
	tk_age_keep_for(&spot->blob->age, &spot->age);
	for (size_t i = 0; i < spot->scopes.len; i++) {
		if (spot->scopes.at[i].method)
			tk_age_keep_for(&spot->scopes.at[i].method->age, &spot->age);
	}
}

void tk_hotspot_cache_sweep(struct tk_hotspot_cache *cache, const struct tk_aging *aging)
{
	for (size_t i = 0; i < cache->spots.len; i++)
		keep_parts(cache->spots.at[i]);
	tk_aging_sweep_map(aging, &cache->spots_by_address, NULL);
	tk_aging_sweep_map(aging, &cache->blobs_by_address, NULL);
	tk_aging_sweep_map(aging, &cache->blobs_nearby, NULL);
	tk_aging_sweep_list(aging, &cache->spots.raw, free_spot);
	tk_aging_sweep_list(aging, &cache->blobs.raw, free_blob);
}

/* A heap's map has a byte for each segment: how far to step back towards the start of its block. */
static uint64_t block_in(const struct tk_hotspot_heap *heap, const struct tk_hotspot_vm *vm,
                         uint64_t mem_addr)
{
	uint64_t segment = (mem_addr - heap->start_mem_addr) >> heap->shift;
	uint8_t steps[512];

	for (int reads = 0; reads < MOST_MAP_READS; reads++) {
		uint64_t first = segment - TK_MIN(segment, sizeof(steps) - 1);

		if (!tk_remote_read(&vm->remote, heap->map_mem_addr + first, steps, segment - first + 1))
			return 0;
		while (segment >= first) {
			uint8_t step = steps[segment - first];

			if (!step)
				return heap->start_mem_addr + (segment << heap->shift);
			if (step == FREE_SEGMENT || step > segment)
				return 0;
			segment -= step;
		}
	}
	return 0;
}

static uint64_t block_of(const struct tk_hotspot_cache *cache, const struct tk_hotspot_vm *vm,
                         uint64_t mem_addr)
{
	for (size_t i = 0; i < TK_COUNT(cache->heaps); i++) {
		if (mem_addr - cache->heaps[i].start_mem_addr < cache->heaps[i].size)
			return block_in(&cache->heaps[i], vm, mem_addr);
	}
	return 0;
}

/* For a member that is an address in some versions, and an offset in others. */
static uint64_t address_in(const struct tk_hotspot_vm *vm, const struct tk_reader *header,
                           enum tk_hotspot_member member, uint64_t base_mem_addr)
{
	return tk_jvm_pick(vm, header, member) +
	       (vm->tables->at[member].size < sizeof(uint64_t) ? base_mem_addr : 0);
}

static void read_records(struct tk_hotspot_blob *blob, const struct tk_hotspot_vm *vm,
                         uint64_t start_mem_addr, uint64_t size)
{
	uint64_t stride = tk_jvm_offset(vm, TK_JVM_PC_SIZE);
	tk_auto_free uint8_t *bytes = size <= MOST_RECORD_BYTES ? malloc(size + 1) : NULL;
	struct tk_reader r = tk_jvm_copy(vm, start_mem_addr, bytes, bytes ? size : 0);

	if (!stride || !tk_vec_reserve(&blob->records, r.len / stride))
		return;
	while (tk_reader_left(&r) >= stride) {
		struct tk_reader entry = tk_read_slice(&r, stride);
		struct tk_hotspot_record record = { tk_jvm_pick(vm, &entry, TK_JVM_PC_OFFSET),
			                                (uint32_t)tk_jvm_pick(vm, &entry, TK_JVM_PC_SCOPE) };

		/* The first and the last only mark the ends. */
		if (record.scope && record.code_offset <= blob->size)
			blob->records.at[blob->records.len++] = record;
	}
}

/* From JDK 23 more and more of its data lies outside the blob. */
static void describe_method(struct tk_hotspot_blob *blob, const struct tk_hotspot_vm *vm,
                            const struct tk_reader *header)
{
	bool is_split = tk_jvm_has(vm, TK_JVM_CODE_IMMUTABLE);
	uint64_t data = is_split ? tk_jvm_pick(vm, header, TK_JVM_CODE_IMMUTABLE) : blob->mem_addr;
	uint64_t first = tk_jvm_pick(vm, header, TK_JVM_CODE_PCS);
	uint64_t end =
		tk_jvm_pick(vm, header, is_split ? TK_JVM_CODE_SCOPES : TK_JVM_CODE_DEPENDENCIES);
	uint8_t level = (uint8_t)tk_jvm_pick(vm, header, TK_JVM_CODE_LEVEL);

	blob->method_mem_addr = tk_jvm_pick(vm, header, TK_JVM_CODE_METHOD);
	blob->tier = level && level < FIRST_OPTIMISING_LEVEL ? TK_TIER_BASELINE : TK_TIER_OPTIMISED;
	blob->entry_mem_addr = address_in(vm, header, TK_JVM_CODE_ENTRY, blob->code_mem_addr);
	blob->stubs_mem_addr = address_in(vm, header, TK_JVM_CODE_STUBS, blob->mem_addr);
	blob->original_pc_offset = tk_jvm_pick(vm, header, TK_JVM_CODE_ORIGINAL_PC);
	blob->scopes_mem_addr = address_in(vm, header, TK_JVM_CODE_SCOPES, data);
	if (tk_jvm_has(vm, TK_JVM_BLOB_MUTABLE))
		blob->metadata_mem_addr = address_in(vm, header, TK_JVM_BLOB_RELOCATIONS,
		                                     tk_jvm_pick(vm, header, TK_JVM_BLOB_MUTABLE));
	else
		blob->metadata_mem_addr = address_in(vm, header, TK_JVM_CODE_METADATA, blob->mem_addr) +
		                          (is_split ? tk_jvm_pick(vm, header, TK_JVM_BLOB_DATA) : 0);
	read_records(blob, vm, data + first, end - first);
}

static struct tk_hotspot_blob *add_blob(struct tk_hotspot_cache *cache,
                                        const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                        const struct tk_reader *header)
{
	struct tk_hotspot_blob *blob = calloc(1, sizeof(*blob));
	uint64_t frame_words = tk_jvm_pick(vm, header, TK_JVM_BLOB_FRAME_WORDS);
	uint64_t framed_offset = tk_jvm_pick(vm, header, TK_JVM_BLOB_FRAME_COMPLETE);
	char name[128];

	if (!blob || !tk_vec_push(&cache->blobs, blob)) {
		free(blob);
		return NULL;
	}
	tk_remote_string(&vm->remote, tk_jvm_pick(vm, header, TK_JVM_BLOB_NAME), name, sizeof(name));
	blob->age = tk_age_new(&vm->aging);
	blob->mem_addr = mem_addr;
	blob->size = tk_jvm_pick(vm, header, TK_JVM_BLOB_SIZE);
	blob->code_mem_addr = address_in(vm, header, TK_JVM_BLOB_CODE, mem_addr);
	blob->framed_mem_addr = framed_offset < blob->size ? blob->code_mem_addr + framed_offset : 0;
	blob->frame_size = frame_words < TK_MIB ? frame_words * sizeof(uint64_t) : 0;
	blob->routine = (struct tk_routine){ strdup(name), .kind = TK_KIND_JIT };
	if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
		describe_method(blob, vm, header);
	blob->proof.since_ns = tk_now_ns();
	return *name && blob->routine.name &&
	               tk_map_put_pointer(&cache->blobs_by_address, mem_addr, blob)
	           ? blob
	           : NULL;
}

/* Beyond a blob that is no method, these members are bytes of its own code. */
static uint64_t print_of(const struct tk_hotspot_vm *vm, const struct tk_reader *header)
{
	uint64_t words[] = {
		tk_jvm_pick(vm, header, TK_JVM_BLOB_NAME),
		tk_jvm_pick(vm, header, TK_JVM_BLOB_SIZE),
		tk_jvm_pick(vm, header, TK_JVM_CODE_ID),
	};

	return tk_hash_bytes(words, sizeof(words));
}

/* Empty if the block is free, or cannot be read. `bytes` has room for LONGEST_HEADER. */
static struct tk_reader read_header(const struct tk_hotspot_vm *vm, uint64_t block_mem_addr,
                                    uint8_t *bytes)
{
	struct tk_reader block =
		tk_jvm_copy(vm, block_mem_addr, bytes, block_mem_addr ? LONGEST_HEADER : 0);

	tk_reader_skip(&block, tk_jvm_offset(vm, TK_JVM_BLOCK_SIZE));
	return tk_read_slice(&block,
	                     tk_jvm_pick(vm, &block, TK_JVM_BLOCK_USED) ? tk_reader_left(&block) : 0);
}

static bool is_still_there(struct tk_hotspot_blob *blob, const struct tk_hotspot_vm *vm)
{
	uint8_t bytes[LONGEST_HEADER];
	uint64_t read_ns = tk_now_ns();
	struct tk_reader header =
		read_header(vm, blob->mem_addr - tk_jvm_offset(vm, TK_JVM_BLOCK_SIZE), bytes);

	if (!header.len || print_of(vm, &header) != blob->print)
		return false;
	blob->read_ns = read_ns;
	return true;
}

static struct tk_hotspot_blob *read_blob(struct tk_hotspot_cache *cache,
                                         const struct tk_hotspot_vm *vm, uint64_t block_mem_addr)
{
	uint8_t bytes[LONGEST_HEADER];
	uint64_t read_ns = tk_now_ns();
	struct tk_reader header = read_header(vm, block_mem_addr, bytes);
	uint64_t mem_addr = block_mem_addr + tk_jvm_offset(vm, TK_JVM_BLOCK_SIZE);

	if (!header.len)
		return NULL;
	struct tk_hotspot_blob *blob = tk_map_get_pointer(&cache->blobs_by_address, mem_addr);
	if (blob && blob->print != print_of(vm, &header))
		tk_move(blob)->is_replaced = true;
	if (!blob && !(blob = add_blob(cache, vm, mem_addr, &header)))
		return NULL;
	blob->print = print_of(vm, &header);
	blob->read_ns = read_ns;
	return blob;
}

static bool is_trusted(const struct tk_hotspot_blob *blob, const struct tk_hotspot_vm *vm,
                       uint64_t trust_ns)
{
	return !blob->is_replaced && tk_hotspot_holds(vm, &blob->proof) &&
	       blob->read_ns + trust_ns >= vm->time_ns;
}

/* A block that has been joined to the one before it can keep its header, but not in use. */
static struct tk_hotspot_blob *find_blob(struct tk_hotspot_cache *cache,
                                         const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                         struct tk_hotspot_blob *hint, uint64_t trust_ns)
{
	hint = hint ?: tk_map_get_pointer(&cache->blobs_nearby, mem_addr / STRETCH);
	if (hint && mem_addr - hint->mem_addr < hint->size &&
	    (is_trusted(hint, vm, trust_ns) ||
	     (!hint->is_replaced && hint->read_ns + LONGEST_TRUST_NS >= vm->time_ns &&
	      is_still_there(hint, vm))))
		return hint;
	struct tk_hotspot_blob *blob = read_blob(cache, vm, block_of(cache, vm, mem_addr));
	if (blob)
		tk_map_put_pointer(&cache->blobs_nearby, mem_addr / STRETCH, blob);
	return blob;
}

static struct tk_hotspot_spot *add_spot(struct tk_hotspot_cache *cache,
                                        const struct tk_hotspot_vm *vm,
                                        struct tk_hotspot_blob *blob, uint64_t mem_addr,
                                        bool is_return)
{
	struct tk_hotspot_spot *spot = calloc(1, sizeof(*spot));
	uint64_t code_offset = mem_addr - blob->code_mem_addr;
	size_t rank = tk_vec_rank(&blob->records, code_offset);

	if (!spot || !tk_vec_push(&cache->spots, spot)) {
		free(spot);
		return NULL;
	}
	spot->age = tk_age_new(&vm->aging);
	spot->blob = blob;
	spot->code_offset = code_offset;
	spot->is_return = is_return;
	spot->is_safepoint = is_return && rank && blob->records.at[rank - 1].code_offset == code_offset;
	if (!spot->is_safepoint)
		spot->shape = tk_hotspot_study_code(TK_OF_HOST(tk_hotspot), vm, blob, mem_addr, is_return);
	return spot;
}

struct tk_hotspot_spot *tk_hotspot_spot_at(struct tk_hotspot_cache *cache,
                                           const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                           bool is_return)
{
	uint64_t key = mem_addr << 1 | is_return;
	struct tk_hotspot_spot *spot = tk_map_get_pointer(&cache->spots_by_address, key);

	if (spot)
		tk_age_touch(&spot->age, &vm->aging);
	/* A return address must also fit the stack, which a pc need not. */
	if (spot && is_trusted(spot->blob, vm, is_return ? TRUST_NS : 0))
		return spot;
	struct tk_hotspot_blob *blob = find_blob(cache, vm, mem_addr - is_return,
	                                         spot ? spot->blob : NULL, is_return ? TRUST_NS : 0);
	if (!blob)
		return spot && is_trusted(spot->blob, vm, LONGEST_TRUST_NS) ? spot : NULL;
	if (mem_addr < blob->code_mem_addr || mem_addr - blob->mem_addr > blob->size)
		return NULL;
	/* Stubs are not unloaded, so a later look is as good. */
	if (!blob->method_mem_addr)
		blob->proof.since_ns = 0;
	if (!tk_hotspot_prove(vm, &blob->proof))
		return NULL;
	if ((!spot || spot->blob != blob) && (spot = add_spot(cache, vm, blob, mem_addr, is_return)))
		tk_map_put_pointer(&cache->spots_by_address, key, spot);
	return spot;
}

/* One JVM's code cache: which blob of generated code an address is in. What is read is remembered.
 * One thread at a time. */
#pragma once

#include "runtime/hotspot/arch/arch.h"
#include "runtime/hotspot/methods.h"

#define TK_HOTSPOT_MOST_HEAPS 4

struct tk_hotspot_record {
	uint64_t code_offset;
	uint32_t scope;
};

struct tk_hotspot_blob {
	struct tk_age age;
	/* Each of its frames needs these, so they share a cache line. */
	struct tk_hotspot_proof proof;
	uint64_t read_ns;
	uint64_t frame_size;
	uint64_t method_mem_addr; /* 0 unless it is a compiled method */
	bool is_replaced;
	uint8_t tier; /* of a method; an enum tk_tier */

	uint64_t mem_addr;
	uint64_t size;
	uint64_t print;
	uint64_t code_mem_addr;
	uint64_t framed_mem_addr;  /* from where its frame is complete, or 0 */
	struct tk_routine routine; /* by the blob's own name */

	/* The rest is for a compiled method. */
	uint64_t entry_mem_addr;
	uint64_t stubs_mem_addr;
	uint64_t original_pc_offset; /* in a frame that is deoptimised */
	uint64_t scopes_mem_addr;
	uint64_t metadata_mem_addr;
	TK_VEC(struct tk_hotspot_record) records; /* its PcDescs */
};

/* A method, and the index of a bytecode in it. */
struct tk_hotspot_scope {
	uint64_t method_mem_addr;
	uint64_t index;
	/* Once a sample has named it. */
	struct tk_hotspot_method *method;
	uint32_t line;
	struct tk_frame_row row;
};

#define TK_HOTSPOT_NO_INDEX UINT64_MAX

typedef TK_VEC(struct tk_hotspot_scope) tk_hotspot_scopes;

/* A pc or a return address. */
struct tk_hotspot_spot {
	struct tk_age age;
	struct tk_hotspot_blob *blob;
	struct tk_hotspot_shape shape;
	uint64_t code_offset;
	bool is_return;
	bool is_safepoint; /* or another return address that has a record, and so a whole frame */
	bool has_scopes;
	uint64_t named_epoch;     /* in which the methods of all its scopes were proved */
	tk_hotspot_scopes scopes; /* innermost first */
};

struct tk_hotspot_heap {
	uint64_t start_mem_addr;
	uint64_t size;
	uint64_t map_mem_addr;
	unsigned shift;
};

/* Zeroed, it is empty. */
struct tk_hotspot_cache {
	struct tk_hotspot_heap heaps[TK_HOTSPOT_MOST_HEAPS];
	TK_VEC(struct tk_hotspot_blob *) blobs;
	TK_VEC(struct tk_hotspot_spot *) spots;
	struct tk_map blobs_by_address;
	struct tk_map blobs_nearby; /* the last that was found in each small stretch of addresses */
	struct tk_map spots_by_address;
};

/* Returns the range that its heaps lie in. */
struct tk_span tk_hotspot_cache_open(struct tk_hotspot_cache *cache,
                                     const struct tk_hotspot_vm *vm);
/* It comes before the sweep of the methods. */
void tk_hotspot_cache_sweep(struct tk_hotspot_cache *cache, const struct tk_aging *aging);

/* NULL unless it is in a blob that was proved to be there for the sample. Valid until a sweep. */
struct tk_hotspot_spot *tk_hotspot_spot_at(struct tk_hotspot_cache *cache,
                                           const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                                           bool is_return);

/* What the machine code at that address does to its frame. It is in shape.c. */
struct tk_hotspot_shape tk_hotspot_study_code(const struct tk_hotspot_arch *arch,
                                              const struct tk_hotspot_vm *vm,
                                              const struct tk_hotspot_blob *blob, uint64_t mem_addr,
                                              bool is_return);

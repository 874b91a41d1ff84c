/* The buckets of Go's heap profile, as runtime/mprof.go has them. Any thread. */
#pragma once

#include "runtime/go/go.h"

struct tk_go_heap_places {
	uint64_t rate_mem_addr; /* of runtime.MemProfileRate */
	uint64_t list_mem_addr; /* of runtime.mbuckets; 0 until that has a bucket to be known by */
};

/* Fills in what is not yet known. False if the rate cannot be found. */
bool tk_go_find_heap(const struct tk_vm *vm, const struct tk_remote *remote,
                     struct tk_go_heap_places *places);

/* The samples of one stack and size. */
struct tk_go_bucket {
	uint64_t mem_addr;
	uint64_t next_mem_addr;
	uint64_t counts_mem_addr;
	uint64_t size;
	tk_mem_addrs stack; /* as a snapshot's fp_chain, from the allocator's caller on */
	bool is_cut;
};

/* Fills a zeroed one, whose stack the caller frees. False for garbage. */
bool tk_go_read_bucket(const struct tk_vm *vm, const struct tk_remote *remote, uint64_t mem_addr,
                       struct tk_go_bucket *bucket);

struct tk_go_counts {
	uint64_t allocated;
	uint64_t live; /* as of the last collection that the runtime has published */
};

/* False if they are as they were, or are changing. */
bool tk_go_count_bucket(const struct tk_remote *remote, const struct tk_go_bucket *bucket,
                        uint64_t allocated, uint64_t live, struct tk_go_counts *counts);

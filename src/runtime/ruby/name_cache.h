/* The names of one process's frames and threads, remembered, with proof that they still hold.
 *
 * A sample has addresses, and by the time that they are read the collector can have moved or freed
 * those objects and put others there. But what is on a stack outlives the collection that is under
 * way, and each sample has the count of collections. So a name counts if it was read before the
 * next collection had finished marking, or if the same code is known to have existed when the
 * sample was taken. Old objects need no second look until a major collection. One thread at a time.
 */
#pragma once

#include "runtime/aging.h"
#include "runtime/ruby/code.h"

/* Zeroed but for the heap, it is empty. */
struct tk_ruby_name_cache {
	struct tk_ruby_heap heap;
	struct tk_aging aging;
	struct tk_map by_print; /* owns the entries */
	struct tk_map by_addresses;
	struct tk_map by_thread; /* the name that each last had */
	uint64_t highest_serial; /* of the definitions that have been seen in samples */
	uint64_t era;            /* UINT64_MAX if it must be read again for the sample in hand */
	uint64_t era_read_ns;
	/* Of the sample in hand. */
	uint64_t time_ns;
	uint64_t epoch;
	bool is_gone; /* the process could not be read for it */
};

void tk_ruby_name_cache_clear(struct tk_ruby_name_cache *name_cache);

/* Turns to the next sample. What was found for earlier ones can be freed. */
void tk_ruby_name_cache_begin(struct tk_ruby_name_cache *name_cache,
                              const struct tk_vm_thread *thread, uint64_t time_ns);

/* NULL if there is no proof. A frame's pc is part of that, unless JIT code has not kept it. */
struct tk_ruby_code *tk_ruby_name_cache_find(struct tk_ruby_name_cache *name_cache,
                                             const struct tk_vm_frame *frame, bool has_pc);

/* "" if it has no name, and NULL if there is no proof. */
const char *tk_ruby_name_cache_thread_name(struct tk_ruby_name_cache *name_cache,
                                           const struct tk_vm_thread *thread);

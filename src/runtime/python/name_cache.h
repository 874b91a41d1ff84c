/* The names of one process's frames and threads, remembered.
 *
 * A code object can be freed a moment after a sample, and the next one gets its addresses. So each
 * frame has a print of the text of its name and its file, from the tick itself. Text that is read
 * later counts only if it has that print, and then counts for good. One thread at a time. */
#pragma once

#include "runtime/aging.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"

/* Zeroed but for the heap, it is empty. */
struct tk_python_name_cache {
	struct tk_python_heap heap;
	struct tk_aging aging;
	struct tk_map texts;    /* by print */
	struct tk_map routines; /* by a frame's print; they borrow the texts */
	struct tk_map lines;    /* by all that a frame says of its code */
	struct tk_map threads;  /* by id */
};

void tk_python_name_cache_clear(struct tk_python_name_cache *cache);

/* Turns to the next sample. What was found for earlier ones can be freed. */
void tk_python_name_cache_begin(struct tk_python_name_cache *cache, uint64_t time_ns);

/* Its routine is NULL if there is no proof. */
struct tk_merged_frame tk_python_name_frame(struct tk_python_name_cache *cache,
                                            const struct tk_python_frame *frame);

/* For a thread that the module threading has started. "" if it has no proved name. */
const char *tk_python_name_thread(struct tk_python_name_cache *cache,
                                  const struct tk_vm_thread *thread, uint64_t time_ns);

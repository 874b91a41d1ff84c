/* The functions of one process, remembered. V8 describes each in a SharedFunctionInfo, here called
 * its *shared*, which all of its closures point at. One thread at a time. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/isolates.h"
#include "runtime/v8/scripts.h"

struct tk_v8_function {
	struct tk_routine routine;
	const struct tk_v8_script *script;
};

/* Zeroed but for the heap, it is empty. */
struct tk_v8_functions {
	struct tk_v8_heap heap;
	struct tk_v8_isolates isolates;
	struct tk_map scripts; /* these two by the numbers that V8 has given them */
	struct tk_map all;
	size_t size; /* of those, roughly, in bytes */
};

/* Forgets the scripts and the functions, and keeps what is known of collections. */
void tk_v8_functions_forget(struct tk_v8_functions *functions);
void tk_v8_functions_clear(struct tk_v8_functions *functions);

/* The one whose shared is at that address now. NULL if there is none, as for a builtin. */
struct tk_v8_function *tk_v8_function_of(struct tk_v8_functions *functions,
                                         struct tk_v8_isolate *isolate, uint64_t reference);

/* 0 if unknown. */
uint32_t tk_v8_line_at(const struct tk_v8_function *function, uint64_t position);

/* The functions of one process, remembered. V8 describes each in a SharedFunctionInfo, here called
 * its *shared*, which all of its closures point at. One thread at a time. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/isolates.h"
#include "runtime/v8/scripts.h"

struct tk_v8_function {
	struct tk_age age;
	struct tk_routine routine;
	struct tk_v8_script *script;
};

/* Zeroed but for the heap, it is empty. */
struct tk_v8_functions {
	struct tk_v8_heap heap;
	struct tk_v8_isolates isolates;
	struct tk_map scripts; /* these two by the numbers that V8 has given them */
	struct tk_map all;
	/* These two also cover the code and the bytecode that point at functions. */
	struct tk_aging aging;
	size_t size; /* roughly, in bytes */
};

/* It comes after the sweeps of code and bytecode. Each returns the size of what it has left. */
size_t tk_v8_functions_sweep(struct tk_v8_functions *functions, const struct tk_aging *aging);

void tk_v8_functions_clear(struct tk_v8_functions *functions);

/* The one whose shared is at that address now. NULL if there is none, as for a builtin. */
struct tk_v8_function *tk_v8_function_of(struct tk_v8_functions *functions,
                                         struct tk_v8_isolate *isolate, uint64_t reference);

/* 0 if unknown. */
uint32_t tk_v8_line_at(const struct tk_v8_function *function, uint64_t position);

/* Reading Python's objects from outside. They can change or be freed meanwhile, so each count has a
 * limit, and a result needs a check of its own before it is shown. One thread at a time. */
#pragma once

#include "runtime/python/python.h"

struct tk_python_heap {
	const struct tk_python_layout *layout;
	struct tk_remote remote;
};

/* The word at that offset from the end of the object's header. */
uint64_t tk_python_field(const struct tk_python_heap *heap, uint64_t object, uint64_t offset);

uint64_t tk_python_type_of(const struct tk_python_heap *heap, uint64_t object);
const char *tk_python_type_name(const struct tk_python_heap *heap, uint64_t type, char *name,
                                size_t size);

/* Adds a string's text as UTF-8. Returns its print, as a tick has it, or 0 if it is no string. */
uint64_t tk_python_add_string(const struct tk_python_heap *heap, uint64_t string,
                              struct tk_buffer *text);
/* For a bytes object. */
bool tk_python_add_bytes(const struct tk_python_heap *heap, uint64_t bytes, struct tk_buffer *out);
/* Of an int that is below 2^30; or 0. */
uint32_t tk_python_small_int(const struct tk_python_heap *heap, uint64_t number);

/* These give 0 if there is none. An attribute is an instance's own, or a module's. */
uint64_t tk_python_item(const struct tk_python_heap *heap, uint64_t dict, const char *key);
uint64_t tk_python_attribute(const struct tk_python_heap *heap, uint64_t object, const char *name);

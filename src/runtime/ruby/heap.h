/* Reading a live Ruby's objects. Any of them can be moved or freed meanwhile, so each is checked
 * for its type, and each call can fail. One thread at a time. */
#pragma once

#include "runtime/ruby/ruby.h"

struct tk_ruby_heap {
	struct tk_vm vm;
	const struct tk_ruby_layout *layout;
	struct tk_remote remote;
	struct tk_map *cache;
	/* Zero until they are needed. */
	uint64_t shapes_mem_addr;
	uint64_t class_path_id;
	uint64_t attached_id;
	unsigned minor_count_place; /* for tk_ruby_era(), in words before the count of collections */
	uint64_t major_count;
	uint64_t count_at_major;
	uint64_t gc_count; /* as tk_ruby_era() last found it */
};

/* The first words of an object. */
struct tk_ruby_object {
	uint64_t mem_addr;
	uint64_t words[5];
};

/* Follows one that compaction has just moved. The words are zeros if it cannot be read. */
struct tk_ruby_object tk_ruby_object_at(const struct tk_ruby_heap *heap, uint64_t value);

static inline unsigned tk_ruby_type(const struct tk_ruby_object *object)
{
	return object->words[0] & TK_RUBY_TYPE_MASK;
}

/* An old object stays where it is until the next major collection. */
static inline bool tk_ruby_is_old(const struct tk_ruby_heap *heap,
                                  const struct tk_ruby_object *object, uint64_t value)
{
	return object->mem_addr == value &&
	       (object->words[0] & heap->layout->old_flags) == heap->layout->old_flags;
}

/* A number that changes with each major collection. 0 if it is unknown, and for as long as the last
 * one may still be freeing objects. */
uint64_t tk_ruby_era(struct tk_ruby_heap *heap);

/* Whether the last collection is still marking, and so has neither freed nor moved anything. False
 * if that is unknown. */
bool tk_ruby_is_marking(const struct tk_ruby_heap *heap);

/* 0 unless it is an Array with such an element. */
uint64_t tk_ruby_element(const struct tk_ruby_heap *heap, uint64_t array, uint64_t index);

/* These add to the text. A long string is cut. */
bool tk_ruby_add_string(const struct tk_ruby_heap *heap, uint64_t string, struct tk_buffer *text);
bool tk_ruby_add_symbol(const struct tk_ruby_heap *heap, uint64_t id, struct tk_buffer *text);

/* Adds what goes before the name of one of its methods: "Class#", "Class." for a singleton class,
 * and nothing if it is anonymous. In classes.c. */
bool tk_ruby_add_qualifier(struct tk_ruby_heap *heap, uint64_t class, struct tk_buffer *text);

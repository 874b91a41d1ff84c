/* Reading threads and locks from the Java heap. The collector can move them meanwhile,
 * so each object is checked, and a read can fail. One thread at a time. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Zeroed, it is ready. */
struct tk_hotspot_objects {
	/* Offsets of fields; 0 until their classes are loaded, or if there is no such field. */
	uint32_t thread_name;
	uint32_t thread_peer;
	uint32_t thread_blocker;
	uint32_t string_value;
	uint32_t string_coder;
	uint64_t string_class;
	bool narrow_oops, narrow_classes, compact_headers, uses_zgc;
	uint64_t oop_base, oop_shift, class_base, class_shift;
};

/* Fills them, unless that has been done. The rest need it. */
void tk_hotspot_learn_objects(struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm);

/* The offset of a field of the class or of one of its superclasses, or 0. */
uint32_t tk_hotspot_find_field(const struct tk_hotspot_vm *vm, uint64_t class, const char *name);

/* These give an address, or 0: of an object's class, of the object in a field, of the object in a
 * member of the JVM's own that has this value, and of a JavaThread's java.lang.Thread. */
uint64_t tk_hotspot_class_of(const struct tk_hotspot_objects *objects,
                             const struct tk_hotspot_vm *vm, uint64_t object);
uint64_t tk_hotspot_reference_at(const struct tk_hotspot_objects *objects,
                                 const struct tk_hotspot_vm *vm, uint64_t mem_addr);
uint64_t tk_hotspot_handled(const struct tk_hotspot_objects *objects,
                            const struct tk_hotspot_vm *vm, uint64_t handle);
uint64_t tk_hotspot_thread_object(const struct tk_hotspot_objects *objects,
                                  const struct tk_hotspot_vm *vm, uint64_t thread_mem_addr);

/* Adds the name of the thread that has this JavaThread. */
bool tk_hotspot_add_thread_name(struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm,
                                uint64_t thread_mem_addr, struct tk_buffer *text);

/* Reading the name of a java.lang.Thread from the Java heap. The collector can move it meanwhile,
 * so each object is checked, and a read can fail. One thread at a time. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Zeroed, it is ready. */
struct tk_hotspot_objects {
	/* Offsets of fields; 0 until their classes are loaded, or if there is no such field. */
	uint32_t thread_name;
	uint32_t thread_peer;
	uint32_t string_value;
	uint32_t string_coder;
	uint64_t string_class;
	bool narrow_oops, narrow_classes, compact_headers, uses_zgc;
	uint64_t oop_base, oop_shift, class_base, class_shift;
};

/* Adds the name of the thread that has this JavaThread. */
bool tk_hotspot_add_thread_name(struct tk_hotspot_objects *objects, const struct tk_hotspot_vm *vm,
                                uint64_t thread_mem_addr, struct tk_buffer *text);

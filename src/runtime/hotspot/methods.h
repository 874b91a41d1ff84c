/* The names and lines of one JVM's methods, remembered. One thread at a time. */
#pragma once

#include "runtime/hotspot/vm.h"

struct tk_hotspot_line {
	uint64_t first_index; /* of the bytecodes */
	uint32_t line;
};

struct tk_hotspot_method {
	struct tk_age age;
	struct tk_hotspot_proof proof;
	uint64_t proved_ns; /* the time of the last sample that it was proved for */
	uint64_t code_mem_addr;
	uint64_t code_size;
	uint64_t last_index; /* that a line was found for, plus 1 */
	uint32_t last_line;
	struct tk_routine routine;
	TK_VEC(struct tk_hotspot_line) lines;
};

/* Zeroed, it is empty. */
struct tk_hotspot_methods {
	TK_VEC(struct tk_hotspot_method *) all;
	struct tk_map by_address;
	struct tk_map classes; /* by their constant pools */
};

void tk_hotspot_methods_sweep(struct tk_hotspot_methods *methods, const struct tk_aging *aging);

/* NULL unless a Method is there. It is the sample's own only if proved_ns is the sample's time.
 * Valid until a sweep. */
struct tk_hotspot_method *tk_hotspot_method_at(struct tk_hotspot_methods *methods,
                                               const struct tk_hotspot_vm *vm, uint64_t mem_addr);

/* For the index of a bytecode. 0 if unknown. */
uint32_t tk_hotspot_line_at(struct tk_hotspot_method *method, uint64_t index);

/* Turns java/util/Map$$Lambda$7+0x7f00 into java.util.Map$$Lambda, which every run shares. */
void tk_hotspot_tidy_class_name(struct tk_buffer *name);

/* Replaces the text with a descriptor's parameters: "(I[Ljava/lang/String;)V" gives
 * "(int, String[])". It is empty for what is no descriptor. */
void tk_hotspot_spell_parameters(const char *descriptor, struct tk_buffer *text);

/* What a control frame runs: a method or a block, read from the live process. One thread at a
 * time. */
#pragma once

#include "runtime/ruby/heap.h"

/* The little that tells one piece of code from all others, past and present. */
struct tk_ruby_identity {
	uint64_t print;
	uint64_t serial; /* of its method's definition, if that dates the frame's objects; or 0 */
	bool is_old;     /* the frame's objects are */
	/* For reading the rest. */
	uint64_t body[24];
	uint64_t definition[6];
	uint64_t class;
};

struct tk_ruby_line {
	uint64_t first_word; /* of the instructions */
	uint32_t line;
};

struct tk_ruby_code {
	struct tk_routine routine;
	uint64_t function_mem_addr; /* of a C method */
	uint64_t start_mem_addr;    /* of its instructions */
	uint64_t end_mem_addr;
	uint64_t handler_mem_addr; /* where the interpreter runs the first of them */
	uint64_t last_pc;          /* that a line was found for */
	uint32_t last_line;
	TK_VEC(struct tk_ruby_line) lines;
};

/* False unless the frame's objects are of the right types, and belong together. */
bool tk_ruby_identify(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                      struct tk_ruby_identity *identity);

/* Fills a zeroed struct. */
bool tk_ruby_read_code(struct tk_ruby_heap *heap, const struct tk_vm_frame *frame,
                       const struct tk_ruby_identity *identity, struct tk_ruby_code *code);
void tk_ruby_code_clear(struct tk_ruby_code *code);

static inline bool tk_ruby_code_has(const struct tk_ruby_code *code, uint64_t pc)
{
	return pc >= code->start_mem_addr && pc <= code->end_mem_addr;
}

/* 0 if unknown. */
uint32_t tk_ruby_line_at(struct tk_ruby_code *code, uint64_t pc);

/* From a place in a code object's bytecode to its line. Any thread. */
#pragma once

#include "base/reader.h"
#include "base/vec.h"

struct tk_python_line {
	uint64_t position; /* as a frame has it, from which on this holds */
	uint32_t line;
};

typedef TK_VEC(struct tk_python_line) tk_python_lines;

/* Decodes the table of that minor version. False when memory runs out. */
bool tk_python_decode_lines(tk_python_lines *lines, int minor, struct tk_reader table,
                            uint32_t first_line);

/* 0 if unknown. A frame that has not started is at the first line. */
uint32_t tk_python_line_at(const tk_python_lines *lines, int32_t position, uint32_t first_line);

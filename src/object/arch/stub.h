/* Recognising code that only jumps on, for each CPU. Any thread. */
#pragma once

#include "base/reader.h"

/* The address of the pointer that the PLT stub in `code`, at elf_addr, jumps through, or 0. */
uint64_t tk_stub_slot(uint16_t machine, struct tk_reader code, uint64_t elf_addr);

/* Where the function in `code` goes if it is one jump and nothing else, or 0. */
uint64_t tk_thunk_target(uint16_t machine, struct tk_reader code, uint64_t elf_addr);

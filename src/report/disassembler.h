/* Machine code as text, through Capstone. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/reader.h"
#include "base/util.h"

struct tk_decoded {
	uint32_t size;
	uint64_t target_addr; /* of a direct jump or call, or 0 */
	bool is_call;
	char text[200]; /* in perf's syntax */
};

struct tk_disassembler;

/* False in a build without Capstone. */
extern const bool tk_can_disassemble;

/* For an ELF machine. It fails for one that it does not know, and in a build without Capstone. */
struct tk_disassembler *tk_disassembler_new(uint32_t machine, struct tk_error *err);
void tk_disassembler_free(struct tk_disassembler *disassembler);
TK_DEFINE_AUTO(tk_disassembler_free, struct tk_disassembler)

/* The instruction that the bytes begin with, which must not be empty. One that Capstone does not
 * know is given as its bytes. */
void tk_disassemble(struct tk_disassembler *disassembler, struct tk_reader bytes, uint64_t addr,
                    struct tk_decoded *decoded);

/* See OCaml's runtime/amd64.S. */
#include <elf.h>

#include "object/arch/x86_64_decode.h"
#include "runtime/ocaml/arch/arch.h"

enum {
	STORE = 0x89,
	LOAD = 0x8b,
};

/* The state is remembered, and the CFA is then counted from the word at rsp + 8. */
static bool has_call_cfi(struct tk_reader eh_frame)
{
	static const char program[] = "\x0a\x0f\x05\x77\x08\x06\x23";

	return eh_frame.len && memmem(eh_frame.data, eh_frame.len, program, sizeof(program) - 1);
}

/* The state is in r14. The fiber is loaded from there, and then the link, which becomes the stack
 * pointer. */
static bool read_offsets(struct tk_reader code, struct tk_ocaml_recipe *recipe)
{
	struct tk_x86_insn insn;
	uint8_t link_reg = TK_X86_NO_REG;

	recipe->state_fiber = 0;
	while (code.len &&
	       tk_x86_decode(tk_reader_of(code.data + code.pos, tk_reader_left(&code)), &insn)) {
		tk_reader_skip(&code, insn.len);
		if (insn.opcode == STORE && !insn.in_memory && insn.base == TK_X86_RSP)
			return insn.reg == link_reg;
		if (insn.opcode != LOAD || !insn.in_memory)
			continue;
		if (insn.base != TK_X86_R14 || link_reg != TK_X86_NO_REG)
			return false;
		link_reg = recipe->state_fiber ? insn.reg : link_reg;
		*(recipe->state_fiber ? &recipe->state_link : &recipe->state_fiber) =
			(uint64_t)insn.displacement;
	}
	return false;
}

/* The thread-local variables end at the thread pointer ("ELF Handling For Thread-Local Storage",
 * variant II). */
const struct tk_ocaml_arch tk_ocaml_arch = { EM_X86_64,
	                                         -(int64_t)(TK_OCAML_TLS_WORDS * sizeof(uint64_t)),
	                                         has_call_cfi, read_offsets };

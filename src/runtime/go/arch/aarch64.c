#include "object/arch/aarch64_decode.h"
#include "runtime/go/arch/arch.h"

/* Go refers to a variable or a type by its page, and in the next instruction by its offset. */
static void list_operands(struct tk_reader code, uint64_t mem_addr, tk_mem_addrs *operands)
{
	struct tk_a64_insn before = { 0 };

	for (; tk_reader_left(&code) >= TK_A64_SIZE; mem_addr += TK_A64_SIZE) {
		struct tk_a64_insn insn = tk_a64_decode(tk_read_u32(&code));

		if (before.op == TK_A64_PAGE && insn.base == before.reg)
			(void)tk_vec_push(operands,
			                  tk_a64_page(&before, mem_addr - TK_A64_SIZE) + (uint64_t)insn.offset);
		before = insn;
	}
}

const struct tk_go_arch tk_go_aarch64 = { list_operands };

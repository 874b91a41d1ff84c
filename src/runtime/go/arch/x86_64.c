#include "runtime/go/arch/arch.h"

/* Go refers to a variable or a type by a 64-bit instruction whose operand counts from its end:
 * REX.W, an opcode, a ModRM byte, and the distance. */
static void list_operands(struct tk_reader code, uint64_t mem_addr, tk_mem_addrs *operands)
{
	enum {
		SIZE = 7
	};

	for (size_t at = 0; at + SIZE <= code.len; at++) {
		struct tk_reader r = tk_reader_at(&code, at);
		uint32_t start = (uint32_t)tk_read_uint(&r, 3);

		if ((start & 0xc700f8) == 0x050048)
			(void)tk_vec_push(operands, mem_addr + at + SIZE + (uint64_t)tk_read_int(&r, 4));
	}
}

const struct tk_go_arch tk_go_x86_64 = { list_operands };

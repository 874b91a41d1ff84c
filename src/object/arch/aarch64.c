#include "object/arch/aarch64_decode.h"
#include "object/arch/arch.h"

/* The next instruction, after a landing pad for BTI. */
static struct tk_a64_insn read_first(struct tk_reader *code)
{
	uint32_t word = tk_read_u32(code);

	return tk_a64_decode((word & 0xffffff3f) == 0xd503241f ? tk_read_u32(code) : word);
}

/* adrp x16, SLOT; ldr x17, [x16, SLOT] */
static uint64_t stub_slot(struct tk_reader code, uint64_t elf_addr)
{
	struct tk_a64_insn page = read_first(&code);
	uint64_t slot = tk_a64_page(&page, elf_addr + code.pos - TK_A64_SIZE);
	struct tk_a64_insn load = tk_a64_decode(tk_read_u32(&code));

	return page.op == TK_A64_PAGE && load.op == TK_A64_LOAD && load.base == page.reg
	           ? slot + (uint64_t)load.offset
	           : 0;
}

static uint64_t thunk_target(struct tk_reader code, uint64_t elf_addr)
{
	struct tk_a64_insn insn = read_first(&code);

	return insn.op == TK_A64_JUMP ? elf_addr + code.pos - TK_A64_SIZE + (uint64_t)insn.offset : 0;
}

/* A jump is taken for a tail call. */
static size_t function_extent(struct tk_reader code)
{
	for (size_t furthest = 0; tk_reader_left(&code) >= TK_A64_SIZE;) {
		struct tk_a64_insn insn = tk_a64_decode(tk_read_u32(&code));
		size_t target = code.pos - TK_A64_SIZE + (size_t)insn.offset;

		if (insn.op == TK_A64_BRANCH && target < code.len && target > furthest)
			furthest = target;
		if (furthest < code.pos && (insn.op == TK_A64_JUMP || insn.op == TK_A64_RETURN ||
		                            insn.op == TK_A64_JUMP_BY_REGISTER || insn.op == TK_A64_TRAP))
			return code.pos;
	}
	return 0;
}

const struct tk_object_arch tk_object_aarch64 = { 24, stub_slot, thunk_target, function_extent };

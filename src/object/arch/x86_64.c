#include "object/arch/arch.h"
#include "object/arch/x86_64_decode.h"

static bool skip_if(struct tk_reader *code, const char *bytes, size_t len)
{
	if (tk_reader_left(code) < len || memcmp(code->data + code->pos, bytes, len) != 0)
		return false;
	tk_reader_skip(code, len);
	return true;
}

static uint64_t read_relative(struct tk_reader *code, size_t size, uint64_t elf_addr)
{
	uint64_t distance = (uint64_t)tk_read_int(code, size);

	return code->bad ? 0 : elf_addr + code->pos + distance;
}

static uint64_t stub_slot(struct tk_reader code, uint64_t elf_addr)
{
	skip_if(&code, "\xf3\x0f\x1e\xfa", 4); /* endbr64 */
	if (skip_if(&code, "\x41\xbb", 2))     /* mold's mov $index, %r11d */
		tk_reader_skip(&code, 4);
	skip_if(&code, "\xf2", 1); /* bnd */
	return skip_if(&code, "\xff\x25", 2) ? read_relative(&code, 4, elf_addr) : 0;
}

static uint64_t thunk_target(struct tk_reader code, uint64_t elf_addr)
{
	skip_if(&code, "\xf3\x0f\x1e\xfa", 4);
	if (skip_if(&code, "\xe9", 1))
		return read_relative(&code, 4, elf_addr);
	return skip_if(&code, "\xeb", 1) ? read_relative(&code, 1, elf_addr) : 0;
}

/* A long jump is taken for a tail call. */
static bool is_branch(const struct tk_x86_insn *insn)
{
	return (insn->opcode >= 0x70 && insn->opcode <= 0x7f) || insn->opcode == 0xeb ||
	       (insn->opcode >= TK_X86_0F(0x80) && insn->opcode <= TK_X86_0F(0x8f));
}

static bool goes_on(const struct tk_x86_insn *insn)
{
	return insn->opcode != 0xc3 && insn->opcode != 0xe9 && insn->opcode != 0xeb &&
	       insn->opcode != 0xf4 && insn->opcode != TK_X86_0F(0x0b) &&
	       (insn->opcode != 0xff || insn->extension != 4);
}

static size_t function_extent(struct tk_reader code)
{
	size_t furthest = 0;
	struct tk_x86_insn insn;

	for (size_t at = 0;
	     at < code.len && tk_x86_decode(tk_reader_of(code.data + at, code.len - at), &insn);) {
		at += insn.len;
		size_t target = at + (size_t)insn.immediate;
		if (is_branch(&insn) && target < code.len && target > furthest)
			furthest = target;
		if (!goes_on(&insn) && furthest < at)
			return at;
	}
	return 0;
}

const struct tk_object_arch tk_object_x86_64 = { 16, stub_slot, thunk_target, function_extent };

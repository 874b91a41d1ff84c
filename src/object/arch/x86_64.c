#include <elf.h>

#include "object/arch/stub.h"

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

uint64_t tk_stub_slot(uint16_t machine, struct tk_reader code, uint64_t elf_addr)
{
	if (machine != EM_X86_64)
		return 0;
	skip_if(&code, "\xf3\x0f\x1e\xfa", 4); /* endbr64 */
	if (skip_if(&code, "\x41\xbb", 2))     /* mold's mov $index, %r11d */
		tk_reader_skip(&code, 4);
	skip_if(&code, "\xf2", 1); /* bnd */
	return skip_if(&code, "\xff\x25", 2) ? read_relative(&code, 4, elf_addr) : 0;
}

uint64_t tk_thunk_target(uint16_t machine, struct tk_reader code, uint64_t elf_addr)
{
	if (machine != EM_X86_64)
		return 0;
	skip_if(&code, "\xf3\x0f\x1e\xfa", 4);
	if (skip_if(&code, "\xe9", 1))
		return read_relative(&code, 4, elf_addr);
	return skip_if(&code, "\xeb", 1) ? read_relative(&code, 1, elf_addr) : 0;
}

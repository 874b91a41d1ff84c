#include "unwind/code.h"

#define WINDOW_SIZE 512
#define LOOK_BACK 64

void tk_code_use(struct tk_code *code, const struct tk_elf *elf)
{
	if (code->elf != elf)
		code->window.len = 0;
	code->elf = elf;
}

void tk_code_clear(struct tk_code *code)
{
	tk_buffer_clear(&code->window);
}

static void slide(struct tk_code *code, uint64_t elf_addr)
{
	const struct tk_segment *segment = tk_elf_segment_at(code->elf, elf_addr);

	code->window.len = 0;
	if (!segment || !(segment->flags & PF_X))
		return;
	code->elf_addr = elf_addr - TK_MIN(elf_addr - segment->elf_addr, LOOK_BACK);
	if (!tk_elf_read_loaded(code->elf, code->elf_addr, WINDOW_SIZE, &code->window, NULL))
		code->window.len = 0;
}

static void slide_in_memory(struct tk_code *code, uint64_t mem_addr)
{
	code->window.len = 0;
	code->elf_addr = mem_addr;
	uint8_t *bytes = tk_buffer_extend(&code->window, WINDOW_SIZE);
	code->window.len = bytes ? code->remote->read(code->remote, mem_addr, bytes, WINDOW_SIZE) : 0;
}

struct tk_reader tk_code_at(struct tk_code *code, uint64_t elf_addr, size_t len)
{
	uint64_t offset = elf_addr - code->elf_addr;

	if ((code->elf || code->remote) &&
	    (offset >= code->window.len || len > code->window.len - offset)) {
		(code->elf ? slide : slide_in_memory)(code, elf_addr);
		offset = elf_addr - code->elf_addr;
	}
	if (offset >= code->window.len)
		return tk_reader_of(NULL, 0);
	return tk_reader_of(code->window.data + offset, TK_MIN(len, code->window.len - offset));
}

struct tk_reader tk_code_before(struct tk_code *code, uint64_t elf_addr, size_t len)
{
	for (; len; len--) {
		struct tk_reader bytes = tk_code_at(code, elf_addr - len, len);

		if (bytes.len == len)
			return bytes;
	}
	return tk_reader_of(NULL, 0);
}

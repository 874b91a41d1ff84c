#include "runtime/python/arch/arch.h"

#include "unwind/arch/x86_64.h"

#define WORD sizeof(uint64_t)
#define LARGEST_GENERATED_FRAME 512

/* In glibc's struct pthread and in musl's. */
enum {
	GLIBC_TID = 0x2d0,
	GLIBC_FIRST_KEYS = 0x310,
	GLIBC_KEY_BLOCKS = 0x510,
	GLIBC_BLOCK_COUNT = 32,
	GLIBC_BLOCK_SIZE = 512,
	MUSL_TID = 0x30,
	MUSL_KEYS = 0x80,
	MUSL_KEYS_SIZE = 1024,
};

static bool look_among(const struct tk_remote *remote, uint64_t start, size_t size, uint64_t wanted,
                       uint16_t *offset)
{
	uint64_t words[MUSL_KEYS_SIZE / WORD];
	size_t count = start ? remote->read(remote, start, (uint8_t *)words, size) / WORD : 0;

	for (size_t i = 0; i < count; i++) {
		if (words[i] == wanted) {
			*offset += i * WORD;
			return true;
		}
	}
	return false;
}

/* glibc has the first block of keys inside the struct, where the first of its pointers leads. */
bool tk_python_find_key(const struct tk_remote *remote, uint64_t thread_pointer,
                        uint64_t state_mem_addr, struct tk_python_thread_block *block)
{
	uint64_t first_keys = thread_pointer + GLIBC_FIRST_KEYS;

	if (tk_remote_word(remote, thread_pointer + GLIBC_KEY_BLOCKS) != first_keys) {
		*block = (struct tk_python_thread_block){ MUSL_KEYS, .tid = MUSL_TID };
		return look_among(remote, tk_remote_word(remote, thread_pointer + MUSL_KEYS),
		                  MUSL_KEYS_SIZE, state_mem_addr, &block->state);
	}
	for (size_t i = 0; i < GLIBC_BLOCK_COUNT; i++) {
		uint16_t pointer = GLIBC_KEY_BLOCKS + i * WORD;

		*block =
			(struct tk_python_thread_block){ i ? pointer : 0, i ? 0 : GLIBC_FIRST_KEYS, GLIBC_TID };
		if (look_among(remote, tk_remote_word(remote, thread_pointer + pointer), GLIBC_BLOCK_SIZE,
		               state_mem_addr, &block->state))
			return true;
	}
	return false;
}

bool tk_python_leave_generated_code(struct tk_walk *walk, const struct tk_module *interpreter,
                                    uint64_t limit_mem_addr, const struct tk_cursor *frame,
                                    struct tk_cursor *caller)
{
	const struct tk_memory *stack = &walk->snapshot->stack;
	uint64_t sp = frame->regs.at[TK_X86_RSP];
	uint64_t end = TK_MIN(sp + LARGEST_GENERATED_FRAME, limit_mem_addr);
	uint64_t word;

	/* A call leaves its return address 8 bytes off the alignment. */
	for (uint64_t at = sp | WORD; at < end && tk_memory_read(stack, at, WORD, &word);
	     at += 2 * (uint64_t)WORD) {
		uint32_t id = tk_walk_find_site(walk, word, true);

		if (tk_walk_site(walk, id)->module != interpreter)
			continue;
		const struct tk_site *site = tk_sites_checked(walk->sites, id);
		if (!site->call.found || site->call.target_elf_addr)
			continue;
		*caller = (struct tk_cursor){ .site = id, .is_return = true };
		tk_regs_set(&caller->regs, TK_X86_RSP, at + WORD);
		tk_regs_set(&caller->regs, walk->arch->pc_reg, caller->regs.pc = word);
		return true;
	}
	return false;
}

#include "hooks/ruby_owner.h"

#include "base/util.h"
#include "hooks/arch/arch.h"
#include "hooks/snapshot.h"
#include "runtime/ruby/abi.h"

/* They reach through the frames of the hook and of Ruby's allocator, to those of its callers. */
#define STACK_WORDS 96
#define MOST_SUSPECTS 32
#define WORD sizeof(uint64_t)

/* Before a block is handed to its owner, a collection can come and allocate more. */
#define MOST_PENDING 8

struct block {
	uint64_t id; /* 0 for none */
	uint64_t mem_addr;
	uint64_t words[1 + TK_HOOK_REGS + STACK_WORDS];
};

static struct {
	atomic_bool is_busy;
	struct block pending[MOST_PENDING];
	size_t count;
} shared;

/* By the types of ruby/internal/value_type.h: the words of a slot that can point at a block. */
static const struct owner {
	const char *class_name;
	uint32_t words;
} owners[TK_RUBY_TYPE_MASK + 1] = {
	[0x05] = { "String", 1 << 3 },
	[0x07] = { "Array", 1 << 4 },
	[0x08] = { "Hash", 1 << 2 | 1 << 7 | 1 << 10 },
	[0x09] = { "Struct", 1 << 3 },
	[0x0a] = { "Integer", 1 << 3 },
};

static bool has_block(uint64_t mem_addr, const uint64_t *words, size_t count, uint32_t which)
{
	for (size_t i = 0; i < count; i++) {
		if (which >> i & 1 && words[i] == mem_addr)
			return true;
	}
	return false;
}

/* Before 3.3 a Hash points at its st_table, and later has it in its slot. */
static const char *class_if_owner(uint64_t object, uint64_t mem_addr)
{
	uint64_t words[11];
	size_t count = tk_hook_read(object, words, sizeof(words)) / WORD;
	const struct owner *owner = &owners[count > 2 ? words[0] & TK_RUBY_TYPE_MASK : 0];

	if (has_block(mem_addr, words, count, owner->words))
		return owner->class_name;
	if (owner == &owners[0x08] &&
	    has_block(mem_addr, words, tk_hook_read(words[2], words, 7 * WORD) / WORD, 1 << 3 | 1 << 6))
		return owner->class_name;
	return NULL;
}

static bool is_suspect(const struct block *block, size_t index)
{
	uint64_t word = block->words[index];

	if (word % WORD || word < TK_MIB || word >> 48 || word == block->mem_addr ||
	    word - block->words[1 + TK_HOOK_SP] < 256 * TK_KIB)
		return false;
	for (size_t i = 0; i < index; i++) {
		if (block->words[i] == word)
			return false;
	}
	return true;
}

static void tell(struct block *block)
{
	const char *name = NULL;

	for (size_t i = 0, tries = 0;
	     block->id && !name && i < TK_COUNT(block->words) && tries < MOST_SUSPECTS; i++) {
		if (!is_suspect(block, i))
			continue;
		name = class_if_owner(block->words[i], block->mem_addr);
		tries++;
	}
	if (block->id)
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_CLASS, block->id, .class_name = name });
	block->id = 0;
}

void tk_ruby_owner_seek(uint64_t id, uint64_t mem_addr, uint64_t newest_object)
{
	if (atomic_exchange(&shared.is_busy, true))
		return;
	struct block *block = &shared.pending[shared.count++ % MOST_PENDING];
	uint64_t *regs = &block->words[1];

	tell(block);
	block->id = id;
	block->mem_addr = mem_addr;
	block->words[0] = newest_object;
	tk_hook_save_regs(regs);
	tk_hook_read(regs[TK_HOOK_SP], regs + TK_HOOK_REGS, STACK_WORDS * WORD);
	shared.is_busy = false;
}

void tk_ruby_owner_tell(void)
{
	if (!shared.count || atomic_exchange(&shared.is_busy, true))
		return;
	for (size_t i = 0; i < MOST_PENDING; i++)
		tell(&shared.pending[i]);
	shared.count = 0;
	shared.is_busy = false;
}

void tk_ruby_owner_forget(void)
{
	for (size_t i = 0; i < MOST_PENDING; i++)
		shared.pending[i].id = 0;
	shared.is_busy = false;
}

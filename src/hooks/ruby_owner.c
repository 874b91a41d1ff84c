#include "hooks/ruby_owner.h"

#include "base/util.h"
#include "hooks/arch/arch.h"
#include "hooks/snapshot.h"
#include "runtime/ruby/abi.h"

/* They reach through the frames of the hook and of Ruby's allocator, to those of its callers. */
#define STACK_WORDS 96
#define MOST_SUSPECTS 32
#define WORD sizeof(uint64_t)

static struct {
	atomic_bool is_busy;
	uint64_t id; /* 0 for none */
	uint64_t mem_addr;
	uint64_t words[1 + TK_HOOK_REGS + STACK_WORDS];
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

static bool has_block(const uint64_t *words, size_t count, uint32_t which)
{
	for (size_t i = 0; i < count; i++) {
		if (which >> i & 1 && words[i] == shared.mem_addr)
			return true;
	}
	return false;
}

/* Before 3.3 a Hash points at its st_table, and later has it in its slot. */
static const char *class_if_owner(uint64_t object)
{
	uint64_t words[11];
	size_t count = tk_hook_read(object, words, sizeof(words)) / WORD;
	const struct owner *owner = &owners[count > 2 ? words[0] & TK_RUBY_TYPE_MASK : 0];

	if (has_block(words, count, owner->words))
		return owner->class_name;
	if (owner == &owners[0x08] &&
	    has_block(words, tk_hook_read(words[2], words, 7 * WORD) / WORD, 1 << 3 | 1 << 6))
		return owner->class_name;
	return NULL;
}

static bool is_suspect(size_t index, uint64_t sp)
{
	uint64_t word = shared.words[index];

	if (word % WORD || word < TK_MIB || word >> 47 || word == shared.mem_addr ||
	    word - sp < 256 * TK_KIB)
		return false;
	for (size_t i = 0; i < index; i++) {
		if (shared.words[i] == word)
			return false;
	}
	return true;
}

static void tell(void)
{
	const char *name = NULL;

	for (size_t i = 0, tries = 0;
	     shared.id && !name && i < TK_COUNT(shared.words) && tries < MOST_SUSPECTS; i++) {
		if (!is_suspect(i, shared.words[1 + TK_HOOK_SP]))
			continue;
		name = class_if_owner(shared.words[i]);
		tries++;
	}
	if (shared.id)
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_CLASS, shared.id, .class_name = name });
	shared.id = 0;
}

void tk_ruby_owner_seek(uint64_t id, uint64_t mem_addr, uint64_t newest_object)
{
	uint64_t *regs = &shared.words[1];

	if (atomic_exchange(&shared.is_busy, true))
		return;
	tell();
	shared.id = id;
	shared.mem_addr = mem_addr;
	shared.words[0] = newest_object;
	tk_hook_save_regs(regs);
	tk_hook_read(regs[TK_HOOK_SP], regs + TK_HOOK_REGS, STACK_WORDS * WORD);
	shared.is_busy = false;
}

void tk_ruby_owner_tell(void)
{
	if (!shared.id || atomic_exchange(&shared.is_busy, true))
		return;
	tell();
	shared.is_busy = false;
}

void tk_ruby_owner_forget(void)
{
	shared.id = 0;
	shared.is_busy = false;
}

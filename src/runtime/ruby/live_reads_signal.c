#include "runtime/ruby/live_reads.h"

#include "base/hash.h"
#include "process/own_memory.h"
#include "runtime/ruby/abi.h"

/* The collector's own state lasts as long as the VM. Its count moves before anything is freed. */
void tk_ruby_live_reads_begin(struct tk_ruby_live_reads *reads, const struct tk_ruby_recipe *recipe,
                              const struct tk_remote *remote, bool is_lasting)
{
	uint64_t gc_count;
	uint64_t flags;

	tk_read_cache_reset(&reads->checked, remote);
	reads->is_on = reads->may_learn = reads->has_learnt = false;
	if (!is_lasting || !recipe->gc_count_mem_addr || !recipe->gc_flags_mem_addr ||
	    recipe->during_gc_mask != TK_RUBY_DURING_GC)
		return;
	tk_own_live_read(recipe->gc_count_mem_addr, &gc_count, sizeof(gc_count));
	tk_own_live_read(recipe->gc_flags_mem_addr, &flags, sizeof(flags));
	reads->round += gc_count != reads->gc_count;
	reads->gc_count = gc_count;
	reads->is_on = reads->may_learn =
		!(flags & TK_RUBY_DURING_GC) && (flags & TK_RUBY_GC_MODE_MASK) != TK_RUBY_GC_MARKING;
}

void tk_ruby_live_reads_withdraw(struct tk_ruby_live_reads *reads)
{
	reads->round += reads->has_learnt;
	reads->is_on = reads->may_learn = false;
}

static struct tk_ruby_live_address *place_of(struct tk_ruby_live_reads *reads, uint64_t mem_addr)
{
	return &reads->known[tk_hash_u64(mem_addr) % TK_RUBY_LIVE_ADDRESSES];
}

/* An object's length is 0. */
static bool is_known(struct tk_ruby_live_reads *reads, uint64_t mem_addr, size_t len)
{
	const struct tk_ruby_live_address *known = reads->is_on ? place_of(reads, mem_addr) : NULL;

	return known && mem_addr && known->mem_addr == mem_addr && known->len == len &&
	       known->round == reads->round;
}

static struct tk_ruby_live_address *learn(struct tk_ruby_live_reads *reads, uint64_t mem_addr,
                                          size_t len)
{
	struct tk_ruby_live_address *known = place_of(reads, mem_addr);

	*known = (struct tk_ruby_live_address){ mem_addr, (uint32_t)len, reads->round };
	reads->has_learnt = true;
	return known;
}

bool tk_ruby_read_live(struct tk_ruby_live_reads *reads, uint64_t mem_addr, void *words, size_t len)
{
	if (is_known(reads, mem_addr, len)) {
		tk_own_live_read(mem_addr, words, len);
		return true;
	}
	if (!tk_read_cache_read(&reads->checked, mem_addr, words, len))
		return false;
	if (reads->may_learn)
		learn(reads, mem_addr, len);
	return true;
}

bool tk_ruby_read_live_object(struct tk_ruby_live_reads *reads, uint64_t mem_addr,
                              uint64_t words[TK_RUBY_OBJECT_WORDS])
{
	const size_t len = TK_RUBY_OBJECT_WORDS * sizeof(*words);

	if (is_known(reads, mem_addr, 0)) {
		memcpy(words, place_of(reads, mem_addr)->words, len);
		return true;
	}
	if (!tk_read_cache_read(&reads->checked, mem_addr, words, len))
		return false;
	if (reads->may_learn)
		memcpy(learn(reads, mem_addr, 0)->words, words, len);
	return true;
}

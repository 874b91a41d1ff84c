/* Spares a Ruby thread that copies its own frames most of its system calls. A signal handler may
 * use it.
 *
 * What a stack refers to after a collection has finished marking is not freed before the next one
 * begins. So an address that a checked read has found on a live stack can, until then, be read
 * again directly. An object in the collector's heap is not, since compaction on another thread
 * protects its page: its first words are remembered instead. */
#pragma once

#include "runtime/read_cache.h"
#include "runtime/ruby/recipe.h"

#define TK_RUBY_LIVE_ADDRESSES 1024
#define TK_RUBY_OBJECT_WORDS 2

struct tk_ruby_live_address {
	uint64_t mem_addr;
	uint32_t len;
	uint32_t round; /* it counts only in that one */
	uint64_t words[TK_RUBY_OBJECT_WORDS];
};

/* Zeroed, it is ready. */
struct tk_ruby_live_reads {
	uint64_t gc_count;
	uint32_t round;
	bool is_on;
	bool may_learn; /* for the user to clear while the addresses may be left over from earlier */
	bool has_learnt;
	struct tk_ruby_live_address known[TK_RUBY_LIVE_ADDRESSES];
	struct tk_read_cache checked;
};

/* For each copy. Unless the VM is this process's own and outlasts the copies, all reads are
 * checked.
 */
void tk_ruby_live_reads_begin(struct tk_ruby_live_reads *reads, const struct tk_ruby_recipe *recipe,
                              const struct tk_remote *remote, bool is_lasting);
/* For a copy that has turned out not to be of a live stack of the calling thread's. */
void tk_ruby_live_reads_withdraw(struct tk_ruby_live_reads *reads);

/* For whole words of a struct, and for the start of an object. False, with the words zeroed, unless
 * all were read. */
bool tk_ruby_read_live(struct tk_ruby_live_reads *reads, uint64_t mem_addr, void *words,
                       size_t len);
bool tk_ruby_read_live_object(struct tk_ruby_live_reads *reads, uint64_t mem_addr,
                              uint64_t words[TK_RUBY_OBJECT_WORDS]);

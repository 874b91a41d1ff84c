/* How a sampler tells, at the very moment of a sample, that its thread holds a lock which others
 * wait for. A look at the lock before or after would blame code outside the critical section. It is
 * plain data, since the BPF program uses it too. */
#pragma once

#include <linux/types.h>

#define TK_WATCH_SLOTS 256
/* One for a runtime's interpreter lock, and one for any other. */
#define TK_WATCHES_A_THREAD 2

/* The thread holds the lock for as long as the word has that value. */
struct tk_watch {
	__u64 lock_mem_addr;
	__u64 word_mem_addr;
	__u64 value;
	__u32 is_narrow; /* the word has 32 bits */
	__u32 tid;       /* 0 for no watch */
};

/* A thread's are at its id, modulo the slots. A newer one takes an older one's place. */
struct tk_watches {
	struct tk_watch at[TK_WATCH_SLOTS][TK_WATCHES_A_THREAD];
	__u64 changes;
};

#include "source/watches.h"

#include "process/remote.h"

bool tk_watch_holds(const struct tk_watch *watch, pid_t tid)
{
	size_t size = watch->is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
	uint64_t word = 0;

	return tk_read_memory(tid, watch->word_mem_addr, (uint8_t *)&word, size) == size &&
	       word == watch->value;
}

void tk_watches_check(const struct tk_watches *watches, pid_t tid,
                      uint64_t held[TK_WATCHES_A_THREAD])
{
	for (size_t i = 0; i < TK_WATCHES_A_THREAD; i++) {
		struct tk_watch watch = watches->at[(uint32_t)tid % TK_WATCH_SLOTS][i];

		held[i] =
			watch.tid == (uint32_t)tid && tk_watch_holds(&watch, tid) ? watch.lock_mem_addr : 0;
	}
}

/* Another process's memory, for the length of one copy of a thread's frames. A call costs more than
 * the bytes that it copies, and what was allocated together lies together. A signal handler may use
 * it. */
#pragma once

#include <string.h>

#include "process/remote.h"

/* No block crosses a page. */
#define TK_READ_CACHE_BLOCK_SIZE 2048
#define TK_READ_CACHE_BLOCKS 32

struct tk_read_cache {
	const struct tk_remote *remote;
	uint64_t mem_addrs[TK_READ_CACHE_BLOCKS]; /* 0 for none */
	uint8_t bytes[TK_READ_CACHE_BLOCKS][TK_READ_CACHE_BLOCK_SIZE];
};

static inline void tk_read_cache_reset(struct tk_read_cache *cache, const struct tk_remote *remote)
{
	cache->remote = remote;
	memset(cache->mem_addrs, 0, sizeof(cache->mem_addrs));
}

/* False, with the bytes zeroed, unless all were read. */
static inline bool tk_read_cache_read(struct tk_read_cache *cache, uint64_t mem_addr, void *bytes,
                                      size_t len)
{
	uint64_t offset = mem_addr % TK_READ_CACHE_BLOCK_SIZE;
	uint64_t start = mem_addr - offset;
	size_t i = mem_addr / TK_READ_CACHE_BLOCK_SIZE % TK_READ_CACHE_BLOCKS;

	if (!start) {
		memset(bytes, 0, len);
		return false;
	}
	if (offset + len > TK_READ_CACHE_BLOCK_SIZE)
		return tk_remote_read(cache->remote, mem_addr, bytes, len);
	if (cache->mem_addrs[i] != start)
		cache->mem_addrs[i] =
			tk_remote_read(cache->remote, start, cache->bytes[i], TK_READ_CACHE_BLOCK_SIZE) ? start
																							: 0;
	memcpy(bytes, cache->bytes[i] + offset, len);
	return cache->mem_addrs[i];
}

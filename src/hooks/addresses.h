/* The addresses of the sampled allocations that are still held, with their ids. Nearly every free
 * is of another address, and costs one look at a small array. Any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct tk_addresses_table;

/* Zeroed, it is empty and takes nothing. */
struct tk_hook_addresses {
	_Atomic uint8_t counts[UINT16_MAX + 1]; /* by hash; one that reaches its top stays there */
	struct tk_addresses_table *_Atomic table;
};

/* Empties it, and makes it ready for samples at this interval. False when memory runs out. */
bool tk_addresses_reset(struct tk_hook_addresses *addresses, uint64_t interval);

/* Neighbours in memory are neighbours there, so a collector's sweep misses the cache rarely. */
static inline uint16_t tk_address_hash(uint64_t mem_addr)
{
	return (uint16_t)(mem_addr >> 4 ^ mem_addr >> 20);
}

static inline bool tk_addresses_may_have(const struct tk_hook_addresses *addresses,
                                         uint64_t mem_addr)
{
	return atomic_load_explicit(&addresses->counts[tk_address_hash(mem_addr)],
	                            memory_order_relaxed);
}

/* For an address that no other thread knows yet. False when memory runs out. */
bool tk_addresses_add(struct tk_hook_addresses *addresses, uint64_t mem_addr, uint64_t id);
/* Removes it, and returns its id; or 0. */
uint64_t tk_addresses_take(struct tk_hook_addresses *addresses, uint64_t mem_addr);

/* Puts each id under the address that `move` gives, or drops it for 0. */
void tk_addresses_move(struct tk_hook_addresses *addresses, uint64_t (*move)(uint64_t mem_addr));

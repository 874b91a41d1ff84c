/* A hash map from 64-bit keys to nonzero 64-bit values; 0 stands for "absent". A zeroed map is
 * empty. One thread at a time. */
#pragma once

#include <stdbool.h>

#include "base/hash.h"

struct tk_map_slot {
	uint64_t key;
	uint64_t value;
};

/* To visit every entry, go through the cap slots and skip those whose value is 0. */
struct tk_map {
	struct tk_map_slot *slots;
	size_t cap;
	size_t len;
};

void tk_map_clear(struct tk_map *map);

/* Adds or replaces. False when memory runs out. */
bool tk_map_put(struct tk_map *map, uint64_t key, uint64_t value);
void tk_map_remove(struct tk_map *map, uint64_t key);

/* The slot that holds key, or the free one where it would go. cap must not be 0. */
static inline struct tk_map_slot *tk_map_slot_for(const struct tk_map *map, uint64_t key)
{
	size_t i = tk_hash_u64(key) & (map->cap - 1);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->cap - 1);
	return &map->slots[i];
}

static inline uint64_t tk_map_get(const struct tk_map *map, uint64_t key)
{
	return map->cap ? tk_map_slot_for(map, key)->value : 0;
}

/* Adds to a count. */
static inline bool tk_map_add(struct tk_map *map, uint64_t key, uint64_t amount)
{
	return tk_map_put(map, key, tk_map_get(map, key) + amount);
}

static inline void *tk_map_pointer(uint64_t value)
{
	return (void *)(uintptr_t)value;
}

static inline void *tk_map_get_pointer(const struct tk_map *map, uint64_t key)
{
	return tk_map_pointer(tk_map_get(map, key));
}

static inline bool tk_map_put_pointer(struct tk_map *map, uint64_t key, void *pointer)
{
	return tk_map_put(map, key, (uintptr_t)pointer);
}

/* One key out of two ids. */
static inline uint64_t tk_map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

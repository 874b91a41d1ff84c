#include "base/map.h"

#include <stdlib.h>

void tk_map_clear(struct tk_map *map)
{
	free(map->slots);
	*map = (struct tk_map){ 0 };
}

static bool grow(struct tk_map *map)
{
	struct tk_map grown = { .cap = map->cap ? map->cap * 2 : 16, .len = map->len };

	grown.slots = calloc(grown.cap, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->cap; i++) {
		if (map->slots[i].value)
			*tk_map_slot_for(&grown, map->slots[i].key) = map->slots[i];
	}
	free(map->slots);
	*map = grown;
	return true;
}

bool tk_map_put(struct tk_map *map, uint64_t key, uint64_t value)
{
	if (map->len * 3 >= map->cap * 2 && !grow(map))
		return false;
	struct tk_map_slot *slot = tk_map_slot_for(map, key);
	map->len += !slot->value;
	*slot = (struct tk_map_slot){ key, value };
	return true;
}

void tk_map_remove(struct tk_map *map, uint64_t key)
{
	if (!tk_map_get(map, key))
		return;
	size_t i = (size_t)(tk_map_slot_for(map, key) - map->slots);
	map->slots[i].value = 0;
	map->len--;
	/* The gap may cut later entries of the run off from their home, so seat them again. */
	for (i = (i + 1) & (map->cap - 1); map->slots[i].value; i = (i + 1) & (map->cap - 1)) {
		struct tk_map_slot moved = map->slots[i];

		map->slots[i].value = 0;
		*tk_map_slot_for(map, moved.key) = moved;
	}
}

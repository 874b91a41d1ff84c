#include "runtime/aging.h"

#include "base/clock.h"
#include "base/util.h"

#define SHORTEST_GENERATION_NS (2 * TK_SECOND)
#define LEAST_GROWTH 1024
/* Beyond this, all is forgotten at once. */
#define MOST_ENTRIES 200000
#define IDLE_PER_USED_GENERATION 4
#define MOST_IDLE_GENERATIONS 16

void tk_age_keep_for(struct tk_age *age, const struct tk_age *user)
{
	*age = (struct tk_age){ TK_MIN(age->first, user->first), TK_MAX(age->last, user->last) };
}

bool tk_aging_begin_sweep(struct tk_aging *aging, uint64_t time_ns, size_t count)
{
	size_t growth = count - TK_MIN(count, aging->kept);

	aging->since_ns = aging->since_ns ?: time_ns;
	if (count > MOST_ENTRIES)
		aging->generation += MOST_IDLE_GENERATIONS + 1;
	else if (growth < TK_MAX(aging->kept - aging->young, LEAST_GROWTH) ||
	         time_ns < aging->since_ns + SHORTEST_GENERATION_NS)
		return false;
	aging->since_ns = time_ns;
	aging->young = growth;
	return true;
}

void tk_aging_end_sweep(struct tk_aging *aging, size_t count)
{
	aging->generation++;
	aging->kept = count;
	aging->young = TK_MIN(aging->young, count);
}

bool tk_aging_is_stale(const struct tk_aging *aging, const struct tk_age *age)
{
	return aging->generation - age->last >
	       TK_MIN(IDLE_PER_USED_GENERATION * (age->last - age->first), MOST_IDLE_GENERATIONS);
}

void tk_aging_sweep_map(const struct tk_aging *aging, struct tk_map *map,
                        void (*release)(void *entry))
{
	for (size_t i = 0; i < map->cap;) {
		void *entry = tk_map_pointer(map->slots[i].value);

		if (!entry || !tk_aging_is_stale(aging, entry)) {
			i++;
			continue;
		}
		/* It can move another into the same slot. */
		tk_map_remove(map, map->slots[i].key);
		if (release)
			release(entry);
	}
	if (!map->len)
		tk_map_clear(map);
}

void tk_aging_sweep_list(const struct tk_aging *aging, struct tk_raw_vec *list,
                         void (*release)(void *entry))
{
	void **entries = list->at;
	size_t kept = 0;

	for (size_t i = 0; i < list->len; i++) {
		if (tk_aging_is_stale(aging, entries[i]))
			release(entries[i]);
		else
			entries[kept++] = entries[i];
	}
	list->len = kept;
	if (!kept)
		tk_vec_clear(list);
}

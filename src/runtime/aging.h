/* Lets a runtime forget the code that samples no longer meet, so that its caches stay flat for a
 * program that keeps making code.
 *
 * A *generation* ends with a sweep, once the caches have grown by as much as they held for long. So
 * a program whose code is stable has none. An entry is *stale* if the ending generation has not
 * used it, but the longer it was in use, the longer it may lie idle. One thread at a time. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* The first and the last generation that used an entry. It is the entry's first member. */
struct tk_age {
	uint32_t first;
	uint32_t last;
};

/* Zeroed, it is ready. */
struct tk_aging {
	uint32_t generation;
	uint64_t since_ns;
	size_t kept;  /* the entries that the last sweep left, */
	size_t young; /* and how many of those were new to it */
};

/* Everything is stale for this one. */
#define TK_AGING_END (&(const struct tk_aging){ UINT32_MAX })

static inline struct tk_age tk_age_new(const struct tk_aging *aging)
{
	return (struct tk_age){ aging->generation, aging->generation };
}

static inline void tk_age_touch(struct tk_age *age, const struct tk_aging *aging)
{
	age->last = aging->generation;
}

/* Before a sweep, for an entry that another points at: it then stays for as long as that one. */
void tk_age_keep_for(struct tk_age *age, const struct tk_age *user);

/* For each sample, with the count of entries. If it is true, sweep them, and then call the second
 * with the count that is left. */
bool tk_aging_begin_sweep(struct tk_aging *aging, uint64_t time_ns, size_t count);
void tk_aging_end_sweep(struct tk_aging *aging, size_t count);

bool tk_aging_is_stale(const struct tk_aging *aging, const struct tk_age *age);

/* These take the stale ones out of a map or a TK_VEC of pointers to entries, and free the container
 * if it is then empty. `release` is NULL if it does not own them. */
void tk_aging_sweep_map(const struct tk_aging *aging, struct tk_map *map,
                        void (*release)(void *entry));
void tk_aging_sweep_list(const struct tk_aging *aging, struct tk_raw_vec *list,
                         void (*release)(void *entry));

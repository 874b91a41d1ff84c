#include "record/stacks/known_waits.h"

/* Enough to reach from the futex to the caller of Java's LockSupport.park. */
#define FRAMES 8
#define MOST_KNOWN 4096

void tk_known_waits_clear(struct tk_known_waits *known)
{
	tk_map_clear(&known->ids);
	tk_vec_clear(&known->list);
}

/* Only a poll adds [waiting for GVL], so such frames do not count. */
static uint64_t hash_of(const struct tk_merged *merged)
{
	uint64_t hash = 0;

	for (size_t i = merged->frames.len, count = 0; i-- && count < FRAMES;) {
		const struct tk_merged_frame *frame = &merged->frames.at[i];

		if (frame->routine && frame->routine->kind == TK_KIND_RUNTIME_STATE)
			continue;
		hash = tk_hash_u64(hash + (frame->routine ? (uintptr_t)frame->routine : frame->site));
		count++;
	}
	return hash;
}

void tk_known_waits_apply(struct tk_known_waits *known, const struct tk_merged *merged,
                          struct tk_wait *wait)
{
	uint64_t hash = hash_of(merged);
	uint64_t id = tk_map_get(&known->ids, hash);

	if (wait->has_ended) {
		if (id && wait->reason == TK_REASON_IDLE &&
		    tk_reason_is_lock(known->list.at[id - 1].reason))
			tk_wait_set(wait, known->list.at[id - 1].reason, known->list.at[id - 1].on);
	} else if (id) {
		known->list.at[id - 1] = *wait;
	} else if (tk_reason_is_lock(wait->reason) && known->list.len < MOST_KNOWN &&
	           tk_vec_push(&known->list, *wait)) {
		tk_map_put(&known->ids, hash, known->list.len);
	}
}

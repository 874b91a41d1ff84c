#include "record/stacks/block_rows.h"

#include "base/clock.h"

#define SHORTEST_SLICE_NS TK_MS
#define ROWS_TO_DOUBLE_SLICE 4096
#define MOST_DOUBLINGS 20
/* A slice is never more than this part of the time so far. */
#define FEWEST_SLICES 100

void tk_block_rows_clear(struct tk_block_rows *rows)
{
	tk_table_clear(&rows->keys);
	tk_vec_clear(&rows->sums);
}

uint32_t tk_block_rows_add(struct tk_block_rows *rows, struct tk_block_key key,
                           struct tk_amounts amounts)
{
	uint32_t id = tk_table_intern(&rows->keys, &key);

	if (!id || (id >= rows->sums.len && !tk_vec_resize(&rows->sums, id + 1))) {
		rows->failed = true;
		return 0;
	}
	rows->sums.at[id].bytes += amounts.bytes;
	rows->sums.at[id].ticks += amounts.ticks;
	rows->sums.at[id].objects += amounts.objects;
	return id - 1;
}

uint32_t tk_block_rows_write(struct tk_block_rows *rows, struct tk_profile *profile,
                             uint64_t time_ns)
{
	uint32_t first = (uint32_t)profile->blocks.len;

	time_ns = TK_MAX(time_ns, rows->next_time_ns);
	rows->next_time_ns = time_ns + 1;
	profile->failed |= rows->failed;
	for (size_t id = 1; id < rows->sums.len && !profile->failed; id++) {
		const struct tk_block_key *key = &rows->keys.at[id];
		const struct tk_amounts *sum = &rows->sums.at[id];
		bool has_end =
			key->ending == TK_ENDING_NOW || (key->ending == TK_ENDING_UNKNOWN && !key->part_of);

		tk_profile_append(profile, blocks, key->part_of ? 0 : time_ns, has_end ? time_ns : 0,
		                  sum->bytes, sum->ticks, sum->objects, key->fate, key->part_of,
		                  key->thread, key->stack, key->labels, key->flags);
	}
	tk_block_rows_clear(rows);
	return first;
}

uint64_t tk_block_slice_ns(const struct tk_profile *profile, uint64_t time_ns)
{
	uint64_t wanted_ns = SHORTEST_SLICE_NS
	                     << TK_MIN(profile->blocks.len / ROWS_TO_DOUBLE_SLICE, MOST_DOUBLINGS);

	return TK_MAX(TK_MIN(wanted_ns, time_ns / FEWEST_SLICES), SHORTEST_SLICE_NS);
}

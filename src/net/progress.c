#include "net/progress.h"

#include <string.h>

#define FAILED_SERIES "push series with index "
/* Entries stay behind when a recording is deleted before it is sent. */
#define MOST_ENTRIES 100000
#define FAILURES_BEFORE_ANOTHER 3
#define FAILURES_AFTER_ANOTHER 4

void tk_push_progress_clear(struct tk_push_progress *progress)
{
	tk_map_clear(&progress->parts);
	tk_map_clear(&progress->chokes);
}

static uint64_t key_of(const struct tk_batches *batches, size_t first)
{
	const struct tk_sample *sample = batches->flat.samples.at[first].sample;
	uint64_t words[] = { batches->start_unix_ns, batches->flat.samples.len, first, sample->time_ns,
		                 batches->flat.lens.profile->threads.at[sample->thread].tid };

	return tk_hash_bytes(words, sizeof(words));
}

static void put(struct tk_map *map, uint64_t key, uint64_t value)
{
	if (map->len >= MOST_ENTRIES)
		tk_map_clear(map);
	tk_map_put(map, key, value);
}

struct tk_push_part tk_push_part_at(const struct tk_push_progress *progress,
                                    const struct tk_batches *batches, size_t first)
{
	uint64_t value = tk_map_get(&progress->parts, key_of(batches, first));

	return (struct tk_push_part){ value >> 1, value & 1 };
}

void tk_push_note_part(struct tk_push_progress *progress, const struct tk_batches *batches,
                       size_t first, struct tk_push_part part)
{
	put(&progress->parts, key_of(batches, first), part.end << 1 | part.is_taken);
}

void tk_push_forget_part(struct tk_push_progress *progress, const struct tk_batches *batches,
                         size_t first)
{
	tk_map_remove(&progress->parts, key_of(batches, first));
	tk_map_remove(&progress->chokes, key_of(batches, first));
}

bool tk_push_note_failed_series(struct tk_push_progress *progress, const struct tk_batches *batches,
                                size_t first, size_t end, const char *answer)
{
	tk_auto(tk_map_clear) struct tk_map failed = { 0 };
	const char *at = answer;
	size_t count = 0;

	for (; (at = strstr(at, FAILED_SERIES)); count++) {
		at += strlen(FAILED_SERIES);
		if (!tk_map_put(&failed, strtoull(at, NULL, 10), 1))
			return false;
	}
	/* Several are announced, as in "3 errors: ". A proxy may have cut the list short. */
	const char *number = strstr(answer, " errors: ");
	while (number && number > answer && number[-1] >= '0' && number[-1] <= '9')
		number--;
	if (count != (number ? strtoull(number, NULL, 10) : 1))
		return false;
	for (uint64_t index = 0; first < end; index++) {
		size_t series_end = tk_batches_series(batches, first, end).end;

		tk_push_note_part(progress, batches, first,
		                  (struct tk_push_part){ series_end, !tk_map_get(&failed, index) });
		first = series_end;
	}
	return true;
}

/* An entry has the successes at the first failure, and then the failures before another success
 * and after it. */
enum tk_choke tk_push_note_choke(struct tk_push_progress *progress,
                                 const struct tk_batches *batches, size_t first, uint64_t successes)
{
	uint64_t key = key_of(batches, first);
	uint64_t entry = tk_map_get(&progress->chokes, key) ?: successes << 16;
	bool was_overtaken = entry >> 16 != successes;
	uint64_t before = TK_MIN((entry >> 8 & 0xff) + !was_overtaken, FAILURES_BEFORE_ANOTHER);
	uint64_t after = (entry & 0xff) + was_overtaken;

	put(&progress->chokes, key, (entry & ~UINT64_C(0xffff)) | before << 8 | after);
	if (was_overtaken)
		return after >= FAILURES_AFTER_ANOTHER ? TK_CHOKE_HOPELESS : TK_CHOKE_UNCLEAR;
	return before >= FAILURES_BEFORE_ANOTHER ? TK_CHOKE_TRY_ANOTHER : TK_CHOKE_UNCLEAR;
}

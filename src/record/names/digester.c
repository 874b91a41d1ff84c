#include "record/names/digester.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "format/sources.h"
#include "process/source_file.h"

/* A target chooses how many files it names. */
#define MOST_BYTES_A_RECORDING (256 * TK_MIB)
#define MOST_CACHED 50000

static void cache_clear(struct tk_digest_cache *cache)
{
	tk_map_clear(&cache->by_file);
	tk_strings_clear(&cache->digests);
}

void tk_digester_clear(struct tk_digester *digester)
{
	cache_clear(&digester->cache);
	tk_map_clear(&digester->seen_paths);
	if (digester->has_root)
		tk_root_close(&digester->root);
}

/* "" if there is none. Valid until the next call. */
static const char *digest_of(struct tk_digester *digester, struct tk_rights rights,
                             const char *path)
{
	tk_auto_close int fd =
		tk_open_source_file(digester->has_root ? &digester->root : NULL, rights, path);
	tk_auto(tk_buffer_clear) struct tk_buffer content = { 0 };
	struct tk_digest_cache *cache = &digester->cache;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0)
		return "";
	const uint64_t identity[] = { file.st_dev, file.st_ino, (uint64_t)file.st_size,
		                          tk_timespec_ns(file.st_mtim), tk_timespec_ns(file.st_ctim) };
	uint64_t key = tk_hash_bytes(identity, sizeof(identity));
	uint32_t id = (uint32_t)tk_map_get(&cache->by_file, key);
	if (id || digester->progress.read_bytes > MOST_BYTES_A_RECORDING || !tk_is_source_file(fd) ||
	    !tk_buffer_add_fd(&content, fd))
		return tk_strings_get(&cache->digests, id);
	digester->progress.read_bytes += content.len;
	if (cache->by_file.len >= MOST_CACHED)
		cache_clear(cache);
	struct tk_source_digest digest = tk_source_digest(&content);
	if ((id = tk_strings_intern(&cache->digests, digest.hex, sizeof(digest.hex))))
		tk_map_put(&cache->by_file, key, id);
	return tk_strings_get(&cache->digests, id);
}

/* The target may have given up rights since the live profile last told them. They are told together
 * with the duration, so a frame waits until that has moved on. Returns the end of those that are
 * ready.
 */
static size_t ready_frames(struct tk_digest_progress *progress, const struct tk_profile *profile)
{
	uint64_t duration_ns = tk_profile_fact_number(profile, TK_FACT_DURATION);
	size_t ready = progress->waiting_frames;

	if (duration_ns == progress->duration_ns)
		return 0;
	progress->duration_ns = duration_ns;
	progress->waiting_frames = profile->frames.len;
	return ready;
}

void tk_digester_catch_up(struct tk_digester *digester, struct tk_live_profile *live, bool is_whole)
{
	struct tk_digest_progress *progress = &digester->progress;
	struct tk_profile *profile = tk_live_profile_lock(live);
	size_t end = is_whole ? profile->frames.len : ready_frames(progress, profile);
	struct tk_rights rights = tk_profile_rights(profile);

	for (; progress->done_frames < end; progress->done_frames++) {
		uint32_t file = profile->frames.at[progress->done_frames].file;

		if (!file || tk_map_get(&digester->seen_paths, file) ||
		    !tk_map_put(&digester->seen_paths, file, 1))
			continue;
		const char *path = tk_profile_text(profile, file);
		tk_live_profile_unlock(live);
		const char *hex = digest_of(digester, rights, path);
		tk_live_profile_lock(live);
		if (*hex)
			tk_profile_append(profile, digests, file, tk_profile_string(profile, hex));
	}
	tk_live_profile_unlock(live);
	if (is_whole) {
		*progress = (struct tk_digest_progress){ 0 };
		tk_map_clear(&digester->seen_paths);
	}
}

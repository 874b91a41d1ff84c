#include "store/roller.h"

#include <sys/file.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "profile/labels.h"
#include "record/writer.h"

#define MOST_WAITING 10
#define MOST_WARNINGS 100
/* A look at every file of a large folder is not cheap. */
#define PRUNE_INTERVAL_NS (60 * TK_SECOND)
#define PRUNE_DUTY 2000

/* A live profile on its way to the disk. */
struct volume {
	struct tk_writer writer;
	struct tk_store_entry entry;
	size_t counted_samples;
	size_t counted_blocks;
	size_t counted_facts;
	uint64_t lost_samples;
	uint64_t lost_side_events;
	uint64_t stored_ticks;
	bool is_handed_over; /* after which the next can be freed */
};

struct tk_roller {
	struct tk_rolling_writer base;
	struct tk_rolling rolling;
	TK_VEC(struct volume) volumes; /* oldest first */
	uint64_t next_prune_ns;

	pthread_mutex_t lock; /* for the rest */
	struct tk_rolling_counts counts;
	int trouble; /* an errno value */
	struct tk_strings warnings;
	uint32_t taken_warnings;
};

static bool give_labels(struct tk_live_profile *live, const char *const *labels,
                        struct tk_error *err)
{
	struct utsname machine = { 0 };
	char host[sizeof(TK_LABEL_HOST "=") + sizeof(machine.nodename)];

	uname(&machine);
	snprintf(host, sizeof(host), TK_LABEL_HOST "=%s", machine.nodename);
	return tk_profile_add_labels(live->profile, &live->labels, (const char *[]){ host, NULL },
	                             err) &&
	       tk_profile_add_labels(live->profile, &live->labels, labels, err);
}

static bool add_volume(struct tk_roller *roller, struct tk_live_profile *live)
{
	return tk_vec_push(&roller->volumes, (struct volume){ { live, -1 } });
}

/* Gives the live profile its labels and, unless it fails, takes it and all that follow it. */
static struct tk_roller *new_roller(const struct tk_rolling *rolling, struct tk_live_profile *first,
                                    struct tk_error *err)
{
	tk_auto_free struct tk_roller *roller = calloc(1, sizeof(*roller));

	if (!give_labels(first, rolling->labels, err))
		return NULL;
	if (!roller || !add_volume(roller, first)) {
		tk_fail_memory(err);
		return NULL;
	}
	roller->rolling = *rolling;
	pthread_mutex_init(&roller->lock, NULL);
	return tk_move(roller);
}

/* A child that was forked meanwhile has the descriptor too, and would keep the lock. */
static void close_file(struct volume *volume)
{
	if (volume->writer.fd >= 0)
		flock(volume->writer.fd, LOCK_UN);
	tk_close(&volume->writer.fd);
	tk_writer_clear(&volume->writer);
	volume->writer = (struct tk_writer){ volume->writer.live, -1 };
}

static void volume_clear(struct volume *volume)
{
	close_file(volume);
	tk_live_profile_free(volume->writer.live);
}

static struct tk_live_profile *unadopted(const struct tk_roller *roller)
{
	return roller->volumes.len ? roller->volumes.at[roller->volumes.len - 1].writer.live->next
	                           : NULL;
}

static void free_roller(struct tk_rolling_writer *writer)
{
	struct tk_roller *roller = (struct tk_roller *)writer;

	for (struct tk_live_profile *live = unadopted(roller), *next; live; live = next) {
		next = live->next;
		tk_live_profile_free(live);
	}
	for (size_t i = 0; i < roller->volumes.len; i++)
		volume_clear(&roller->volumes.at[i]);
	tk_vec_clear(&roller->volumes);
	tk_strings_clear(&roller->warnings);
	pthread_mutex_destroy(&roller->lock);
	free(roller);
}

static bool is_incomplete(const struct tk_profile *profile, uint32_t stack)
{
	while (profile->stacks.at[stack].caller)
		stack = profile->stacks.at[stack].caller;
	uint32_t frame = profile->locations.at[profile->stacks.at[stack].location].frame;
	return profile->functions.at[profile->frames.at[frame].function].kind == TK_KIND_INCOMPLETE;
}

static void count_fact(struct tk_roller *roller, struct volume *volume, const struct tk_fact *fact)
{
	const struct tk_profile *profile = volume->writer.live->profile;
	const char *key = tk_profile_text(profile, fact->key);
	const char *text = tk_profile_text(profile, fact->text);

	if (strcmp(key, TK_FACT_LOST_SAMPLES) == 0) {
		roller->counts.lost_samples += fact->number - volume->lost_samples;
		volume->lost_samples = fact->number;
	} else if (strcmp(key, TK_FACT_LOST_EVENTS) == 0) {
		roller->counts.lost_side_events += fact->number - volume->lost_side_events;
		volume->lost_side_events = fact->number;
	} else if (strcmp(key, TK_FACT_WARNING) == 0 &&
	           tk_strings_count(&roller->warnings) <= MOST_WARNINGS) {
		tk_strings_intern(&roller->warnings, text, strlen(text));
	}
}

/* Returns the live profile's ticks. */
static uint64_t count_the_new(struct tk_roller *roller, struct volume *volume)
{
	const struct tk_profile *profile = tk_live_profile_lock(volume->writer.live);
	uint64_t ticks = volume->writer.live->ticks;

	pthread_mutex_lock(&roller->lock);
	for (; volume->counted_samples < profile->samples.len; volume->counted_samples++) {
		const struct tk_sample *sample = &profile->samples.at[volume->counted_samples];

		if (profile->metrics.at[sample->metric].kind == TK_METRIC_BLOCKING)
			continue;
		roller->counts.samples += sample->ticks;
		if (is_incomplete(profile, sample->stack))
			roller->counts.incomplete_samples += sample->ticks;
	}
	for (; volume->counted_blocks < profile->blocks.len; volume->counted_blocks++) {
		const struct tk_block *block = &profile->blocks.at[volume->counted_blocks];

		if (block->part_of || block->flags & TK_BLOCK_IS_ONLY_HELD)
			continue;
		roller->counts.samples += block->ticks;
		if (is_incomplete(profile, block->stack))
			roller->counts.incomplete_samples += block->ticks;
	}
	while (volume->counted_facts < profile->facts.len)
		count_fact(roller, volume, &profile->facts.at[volume->counted_facts++]);
	pthread_mutex_unlock(&roller->lock);
	tk_live_profile_unlock(volume->writer.live);
	return ticks;
}

/* Rows that are written together compress far better than those of each half second. */
static bool rewrite(const struct tk_roller *roller, const struct volume *volume)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	tk_tkb_add_profile(&bytes, volume->writer.live->profile);
	errno = ENOMEM;
	return !bytes.failed &&
	       tk_store_replace(roller->rolling.folder, volume->entry.name, bytes.data, bytes.len);
}

static bool is_in_folder(const struct tk_roller *roller, const struct volume *volume)
{
	return tk_is_file_at(volume->writer.fd, roller->rolling.folder->fd, volume->entry.name);
}

/* False, with errno set, if some of it is not on the disk. */
static bool store(const struct tk_roller *roller, struct volume *volume, bool is_complete)
{
	struct tk_writer *writer = &volume->writer;

	tk_store_restore(roller->rolling.folder);
	/* The live profile still has all of a recording whose file is gone. */
	if (writer->fd >= 0 && !is_in_folder(roller, volume)) {
		close_file(volume);
		volume->stored_ticks = 0;
	}
	if (writer->fd < 0) {
		uint64_t start_unix_ns =
			tk_profile_fact_number(tk_live_profile_lock(writer->live), TK_FACT_START_UNIX);

		tk_live_profile_unlock(writer->live);
		writer->fd = tk_store_create(roller->rolling.folder, start_unix_ns,
		                             roller->rolling.interval_ns, &volume->entry);
	}
	return writer->fd >= 0 &&
	       ((is_complete && rewrite(roller, volume)) ||
	        (tk_writer_flush(writer, is_complete) && is_in_folder(roller, volume)));
}

/* True if there is no more to do for it. *trouble is set on failure. */
static bool advance(struct tk_roller *roller, struct volume *volume, bool is_complete,
                    bool may_wait, int *trouble)
{
	uint64_t ticks = count_the_new(roller, volume);
	/* The folder can be removed in the middle of a try. */
	bool is_stored = store(roller, volume, is_complete) ||
	                 (errno == ENOENT && store(roller, volume, is_complete));
	bool is_done = is_complete && (is_stored || !may_wait);

	if (is_stored)
		volume->stored_ticks = ticks;
	else
		*trouble = errno ?: ENOSPC;
	if (is_done && !is_stored && volume->writer.fd >= 0 && !volume->stored_ticks)
		unlinkat(roller->rolling.folder->fd, volume->entry.name, 0);
	if (is_done)
		volume_clear(volume);
	pthread_mutex_lock(&roller->lock);
	roller->counts.write_failures += !is_stored;
	roller->counts.recordings += is_done;
	roller->counts.unstored_samples += is_done ? ticks - volume->stored_ticks : 0;
	pthread_mutex_unlock(&roller->lock);
	return is_done;
}

static void prune(struct tk_roller *roller)
{
	uint64_t began_ns = tk_thread_cpu_ns();
	uint64_t bytes = tk_store_prune(roller->rolling.folder);
	uint64_t rest_ns = (tk_thread_cpu_ns() - began_ns) * PRUNE_DUTY;

	roller->next_prune_ns = tk_now_ns() + TK_MIN(rest_ns, PRUNE_INTERVAL_NS);
	pthread_mutex_lock(&roller->lock);
	roller->counts.folder_bytes = bytes;
	pthread_mutex_unlock(&roller->lock);
}

static uint64_t flush(struct tk_rolling_writer *writer, bool last)
{
	struct tk_roller *roller = (struct tk_roller *)writer;
	bool has_finished = !roller->next_prune_ns;
	int trouble = 0;
	size_t kept = 0;
	bool is_complete = true;

	while (unadopted(roller) && add_volume(roller, unadopted(roller)))
		continue;
	for (size_t i = 0, count = roller->volumes.len; i < count; i++) {
		struct volume *volume = &roller->volumes.at[i];

		/* The last is the way to those that follow it. They count as complete only in order. */
		is_complete &=
			last || (volume->writer.live->phase == TK_LIVE_PROFILE_COMPLETE && i + 1 < count);
		if (is_complete && !volume->is_handed_over)
			tk_live_profile_hand_over(volume->writer.live);
		volume->is_handed_over |= is_complete;
		if (!volume->writer.live->awaits_handover &&
		    advance(roller, volume, is_complete, !last && count - i <= MOST_WAITING, &trouble))
			has_finished = true;
		else
			roller->volumes.at[kept++] = *volume;
	}
	roller->volumes.len = kept;
	pthread_mutex_lock(&roller->lock);
	roller->trouble = trouble;
	pthread_mutex_unlock(&roller->lock);
	if (last || ((has_finished || trouble) && tk_now_ns() >= roller->next_prune_ns))
		prune(roller);
	return kept ? roller->volumes.at[0].writer.live->number : 0;
}

struct tk_rolling_counts tk_roller_counts(struct tk_roller *roller)
{
	pthread_mutex_lock(&roller->lock);
	struct tk_rolling_counts counts = roller->counts;
	pthread_mutex_unlock(&roller->lock);
	return counts;
}

bool tk_roller_trouble(struct tk_roller *roller, struct tk_error *err)
{
	pthread_mutex_lock(&roller->lock);
	int code = roller->trouble;
	pthread_mutex_unlock(&roller->lock);
	if (code)
		tk_error_set(err, code, "cannot write a recording");
	return code;
}

bool tk_roller_take_warning(struct tk_roller *roller, struct tk_error *err)
{
	pthread_mutex_lock(&roller->lock);
	bool has_one = roller->taken_warnings + 1 < tk_strings_count(&roller->warnings);
	if (has_one)
		tk_error_set(err, 0, "%s", tk_strings_get(&roller->warnings, ++roller->taken_warnings));
	pthread_mutex_unlock(&roller->lock);
	return has_one;
}

static bool has_trouble(struct tk_rolling_writer *writer, struct tk_error *err)
{
	return tk_roller_trouble((struct tk_roller *)writer, err);
}

struct tk_roller *tk_roller_start(const struct tk_rolling *rolling, struct tk_recorder *recorder,
                                  struct tk_error *err)
{
	struct tk_roller *roller = new_roller(rolling, tk_recorder_first_profile(recorder), err);

	if (!roller)
		return NULL;
	roller->base =
		(struct tk_rolling_writer){ rolling->interval_ns, flush, has_trouble, free_roller };
	return tk_recorder_start_rolling(recorder, &roller->base, err) ? roller : NULL;
}

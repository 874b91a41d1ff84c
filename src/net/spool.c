#include "net/spool.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "net/journal.h"
#include "store/read.h"

/* Other processes' recordings come without a word. */
#define LOOK_INTERVAL_NS (60 * TK_SECOND)

struct tk_spool {
	const struct tk_store *store;
	struct tk_pusher *pusher;
	struct tk_journal journal;
	struct tk_map chokers; /* the keys of recordings that made the backend fail, which go last */

	pthread_t thread;
	bool is_running;
	int wake_fd;
	int end_fd;
};

struct tk_spool *tk_spool_new(const struct tk_store *store, struct tk_pusher *pusher,
                              struct tk_error *err)
{
	tk_auto(tk_spool_free_local) struct tk_spool *spool = malloc(sizeof(*spool));
	const struct tk_push_options *options = tk_pusher_options(pusher);
	tk_auto(tk_buffer_clear) struct tk_buffer destination = { 0 };

	tk_buffer_printf(&destination, "%s %s", options->http.url, options->tenant ?: "");
	if (spool)
		*spool = (struct tk_spool){ store, pusher, { .fd = -1 }, .wake_fd = -1, .end_fd = -1 };
	if (!spool || destination.failed) {
		tk_fail_memory(err);
		return NULL;
	}
	return tk_journal_open(&spool->journal, store, tk_buffer_string(&destination), err)
	           ? tk_move(spool)
	           : NULL;
}

void tk_spool_free(struct tk_spool *spool)
{
	if (!spool)
		return;
	tk_spool_finish(spool, 0);
	tk_journal_close(&spool->journal);
	tk_map_clear(&spool->chokers);
	tk_close(&spool->wake_fd);
	tk_close(&spool->end_fd);
	free(spool);
}

static void note(struct tk_spool *spool, struct tk_journal_slot slot)
{
	struct tk_error err;

	if (tk_journal_put(&spool->journal, slot))
		return;
	tk_error_set(&err, errno, "cannot note what has been pushed, so a restart will send it again");
	tk_pusher_notify(spool->pusher, "journal", &err);
}

static enum tk_push_result send_profile(struct tk_spool *spool, struct tk_profile *profile,
                                        struct tk_journal_slot slot)
{
	const struct tk_push_options *options = tk_pusher_options(spool->pusher);
	tk_auto(tk_batches_clear) struct tk_batches batches = { 0 };
	enum tk_push_result result = TK_PUSH_DONE;
	size_t done = slot.done;

	if (!tk_batches_build(&batches, profile, &(struct tk_view){ 0 }, options->labels,
	                      options->protocol->most_depth, NULL))
		return TK_PUSH_LATER;
	while (result == TK_PUSH_DONE && slot.done != TK_JOURNAL_ALL) {
		if (done < batches.flat.samples.len)
			result = tk_pusher_send(spool->pusher, &batches, &done);
		slot.done = done < batches.flat.samples.len ? (uint32_t)done : TK_JOURNAL_ALL;
		if (result == TK_PUSH_DONE)
			note(spool, slot);
	}
	return result;
}

/* What can be read of a damaged one is sent. */
static enum tk_push_result send_recording(struct tk_spool *spool, const char *name, size_t waiting)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto_close int fd = tk_store_open_file(spool->store, name);
	struct tk_error err;

	if (!profile)
		return TK_PUSH_LATER;
	if (fd < 0 ? errno == ENOENT : tk_store_is_growing(fd))
		return TK_PUSH_DONE;
	enum tk_read_result result = tk_store_read_one(fd, profile, &err);
	if (result == TK_READ_DAMAGED || result == TK_READ_FAILED) {
		tk_error_wrap(&err, "%s", name);
		tk_pusher_notify(spool->pusher, name, &err);
		tk_pusher_count(spool->pusher, 0, 1, waiting);
	}
	return result == TK_READ_FAILED
	           ? TK_PUSH_DONE
	           : send_profile(spool, profile, tk_journal_get(&spool->journal, name));
}

static bool is_growing(const struct tk_spool *spool, const char *name)
{
	tk_auto_close int fd = tk_store_open_file(spool->store, name);

	return fd >= 0 && tk_store_is_growing(fd);
}

/* Leaves those that are to be sent. */
static void choose(struct tk_spool *spool, tk_store_entries *entries)
{
	uint64_t max_age_ns = tk_pusher_options(spool->pusher)->max_age_ns ?: UINT64_MAX;
	uint64_t now_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	uint64_t expired = 0;
	size_t kept = 0;

	for (size_t i = 0; i < entries->len; i++) {
		const struct tk_store_entry *entry = &entries->at[i];
		struct tk_journal_slot slot = tk_journal_get(&spool->journal, entry->name);
		bool is_old = now_unix_ns - TK_MIN(now_unix_ns, entry->end_unix_ns) > max_age_ns;

		if (slot.done == TK_JOURNAL_ALL)
			continue;
		if (!is_old && !is_growing(spool, entry->name))
			entries->at[kept++] = *entry;
		if (is_old && !slot.is_expired) {
			expired += slot.is_expired = true;
			note(spool, slot);
		}
	}
	entries->len = kept;
	tk_pusher_count(spool->pusher, expired, 0, kept);
}

enum tk_push_result tk_spool_send(struct tk_spool *spool)
{
	tk_auto(tk_vec_clear) tk_store_entries entries = { 0 };
	struct tk_error err;

	if (!tk_store_list(spool->store, &entries)) {
		tk_error_set(&err, errno, "cannot list the folder");
		tk_pusher_notify(spool->pusher, "folder", &err);
		return TK_PUSH_BLOCKED;
	}
	tk_journal_restore(&spool->journal, spool->store);
	tk_journal_keep(&spool->journal, &entries);
	choose(spool, &entries);
	size_t waiting = entries.len;
	for (uint64_t round = 0; round < 2; round++) {
		for (size_t i = 0; i < entries.len; i++) {
			uint64_t key = tk_journal_get(&spool->journal, entries.at[i].name).key;

			if (tk_map_get(&spool->chokers, key) != round)
				continue;
			enum tk_push_result result = send_recording(spool, entries.at[i].name, waiting);
			if (result == TK_PUSH_CHOKED && round)
				tk_map_clear(&spool->chokers);
			if (result == TK_PUSH_CHOKED)
				tk_map_put(&spool->chokers, key, 1);
			if (result != TK_PUSH_DONE)
				return result;
			tk_pusher_count(spool->pusher, 0, 0, --waiting);
		}
	}
	tk_map_clear(&spool->chokers);
	return TK_PUSH_DONE;
}

/* True if it is to end. News does not cut a pause short. */
static bool rest(const struct tk_spool *spool, enum tk_push_result result)
{
	bool is_idle = result == TK_PUSH_DONE;
	struct pollfd fds[] = { { spool->end_fd, POLLIN, 0 },
		                    { is_idle ? spool->wake_fd : -1, POLLIN, 0 } };
	struct timespec timeout =
		tk_timespec(is_idle ? LOOK_INTERVAL_NS : tk_pusher_pause_ns(spool->pusher));

	ppoll(fds, TK_COUNT(fds), &timeout, NULL);
	eventfd_read(spool->wake_fd, &(eventfd_t){ 0 });
	return fds[0].revents;
}

static void *run(void *argument)
{
	struct tk_spool *spool = argument;

	while (!rest(spool, tk_spool_send(spool)))
		continue;
	tk_spool_send(spool);
	return NULL;
}

bool tk_spool_start(struct tk_spool *spool, struct tk_error *err)
{
	spool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	spool->end_fd = eventfd(0, EFD_CLOEXEC);
	int code = spool->wake_fd < 0 || spool->end_fd < 0
	               ? errno
	               : pthread_create(&spool->thread, NULL, run, spool);

	spool->is_running = !code;
	return !code || tk_fail(err, code, "cannot start a thread");
}

void tk_spool_wake(struct tk_spool *spool)
{
	eventfd_write(spool->wake_fd, 1);
}

void tk_spool_finish(struct tk_spool *spool, uint64_t patience_ns)
{
	if (!spool->is_running)
		return;
	tk_pusher_set_deadline(spool->pusher, tk_now_ns() + patience_ns);
	eventfd_write(spool->end_fd, 1);
	pthread_join(spool->thread, NULL);
	spool->is_running = false;
}

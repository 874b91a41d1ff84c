#include "net/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/buffer.h"
#include "base/file.h"

#define SLOT_SIZE 16
/* Free slots are written this far ahead, for the day when the disk is full. */
#define SPARE_SLOTS 256

/* FNV-1a, which unlike the hash of our tables is the same in every release. */
static uint64_t key_of(const char *text)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *text; text++)
		hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
	return hash ?: 1;
}

static bool make_room(const struct tk_journal *journal)
{
	int code =
		posix_fallocate(journal->fd, 0, (off_t)((journal->by_key.len + SPARE_SLOTS) * SLOT_SIZE));

	errno = code;
	return !code;
}

static bool load(struct tk_journal *journal)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_buffer_add_fd(&bytes, journal->fd))
		return false;
	for (struct tk_reader r = tk_buffer_reader(&bytes); tk_reader_left(&r) >= SLOT_SIZE;) {
		struct tk_journal_slot slot = { tk_read_u64(&r) };

		slot.done = tk_read_u32(&r);
		slot.is_expired = tk_read_u32(&r);
		if (!tk_vec_push(&journal->slots, slot) ||
		    (slot.key && !tk_map_put(&journal->by_key, slot.key, journal->slots.len)))
			return false;
	}
	return true;
}

bool tk_journal_open(struct tk_journal *journal, const struct tk_store *store,
                     const char *destination, struct tk_error *err)
{
	snprintf(journal->name, sizeof(journal->name), ".takibi-sent-%016" PRIx64, key_of(destination));
	journal->fd = openat(store->fd, journal->name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
	if (journal->fd >= 0 && flock(journal->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
		tk_error_set(err, 0, "another takibi is pushing this folder to that backend");
		err->code = EWOULDBLOCK;
		return false;
	}
	if (journal->fd < 0 || !load(journal))
		return tk_fail(err, errno, "cannot note in the folder what has been pushed");
	make_room(journal);
	return true;
}

void tk_journal_close(struct tk_journal *journal)
{
	tk_close(&journal->fd);
	tk_vec_clear(&journal->slots);
	tk_map_clear(&journal->by_key);
}

struct tk_journal_slot tk_journal_get(const struct tk_journal *journal, const char *name)
{
	uint64_t place = tk_map_get(&journal->by_key, key_of(name));

	return place ? journal->slots.at[place - 1] : (struct tk_journal_slot){ key_of(name) };
}

static bool write_slot(struct tk_journal *journal, size_t index, struct tk_journal_slot slot)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	journal->slots.at[index] = slot;
	tk_buffer_add_uint(&bytes, slot.key, sizeof(slot.key));
	tk_buffer_add_uint(&bytes, slot.done, sizeof(slot.done));
	tk_buffer_add_uint(&bytes, slot.is_expired, sizeof(slot.is_expired));
	return pwrite(journal->fd, bytes.data, bytes.len, (off_t)(index * SLOT_SIZE)) == SLOT_SIZE;
}

void tk_journal_restore(struct tk_journal *journal, const struct tk_store *store)
{
	if (tk_is_file_at(journal->fd, store->fd, journal->name))
		return;
	tk_auto_close int fd =
		openat(store->fd, journal->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
		return;
	tk_swap(fd, journal->fd);
	make_room(journal);
	for (size_t i = 0; i < journal->slots.len; i++)
		write_slot(journal, i, journal->slots.at[i]);
}

bool tk_journal_put(struct tk_journal *journal, struct tk_journal_slot slot)
{
	size_t place = tk_map_get(&journal->by_key, slot.key);

	if (!place) {
		for (place = 1; place <= journal->slots.len && journal->slots.at[place - 1].key;)
			place++;
		if ((place > journal->slots.len && !tk_vec_resize(&journal->slots, place)) ||
		    !tk_map_put(&journal->by_key, slot.key, place))
			return false;
		make_room(journal);
	}
	return write_slot(journal, place - 1, slot);
}

void tk_journal_keep(struct tk_journal *journal, const tk_store_entries *entries)
{
	tk_auto_free bool *is_kept = calloc(journal->slots.len + 1, sizeof(*is_kept));

	for (size_t i = 0; is_kept && i < entries->len; i++)
		is_kept[tk_map_get(&journal->by_key, key_of(entries->at[i].name))] = true;
	for (size_t i = 0; is_kept && i < journal->slots.len; i++) {
		if (is_kept[i + 1] || !journal->slots.at[i].key)
			continue;
		tk_map_remove(&journal->by_key, journal->slots.at[i].key);
		write_slot(journal, i, (struct tk_journal_slot){ 0 });
	}
}

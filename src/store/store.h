/* A store, which users know as the agent's folder: recordings that are named by their times, within
 * limits on age and size. Many processes may write to one at once. Any thread.
 *
 * A recording is called 20260301T031200.250Z-60s-4242-0a1b2c3d.tkb: its start in UTC, its planned
 * length, its writer's pid, and the store's id. An empty file, .takibi-0a1b2c3d, says that the id
 * is this store's. So a recording that was renamed, or copied in from elsewhere, is never deleted.
 * A writer holds flock() on its recording while that grows. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/util.h"
#include "base/vec.h"

#define TK_STORE_DEFAULT_AGE_NS (UINT64_C(1000000000) * 7 * 24 * 3600)
#define TK_STORE_DEFAULT_SIZE (UINT64_C(1) << 30)

/* Starts as TK_STORE_CLOSED. */
struct tk_store {
	int fd;
	uint32_t id; /* 0 unless it was opened for writing */
	char *path;  /* likewise NULL; absolute, with no links */
	/* For the owner to set; 0 for no limit. */
	uint64_t max_age_ns;
	uint64_t max_bytes;
};

#define TK_STORE_CLOSED \
	{ \
		.fd = -1 \
	}

struct tk_store_entry {
	/* Its samples lie between these. A recording under another name has 0 and UINT64_MAX. */
	uint64_t start_unix_ns;
	uint64_t end_unix_ns;
	bool is_own;
	bool is_draft; /* a copy that is being written, or was left by a crash */
	char name[NAME_MAX + 1];
};

typedef TK_VEC(struct tk_store_entry) tk_store_entries;

/* For writing, it is made if it is missing, with its parents. Both leave the limits alone. */
bool tk_store_open(struct tk_store *store, const char *path, struct tk_error *err);
bool tk_store_open_to_write(struct tk_store *store, const char *path, struct tk_error *err);
void tk_store_close(struct tk_store *store);

/* If a store that is open for writing has been removed or moved away, makes it again, with the
 * same id and mode. Its descriptor keeps its number, so other threads can go on using it. On
 * failure it stays as it was. */
void tk_store_restore(const struct tk_store *store);

/* Adds the files whose names end in .tkb, oldest first. False, with errno set, on failure. */
bool tk_store_list(const struct tk_store *store, tk_store_entries *entries);

/* Opens a recording to read it, if it is a regular file; or -1, with errno set. */
int tk_store_open_file(const struct tk_store *store, const char *name);
/* Whether the writer of a recording that is open is still at work. */
bool tk_store_is_growing(int fd);

/* Makes an empty recording, locks it, and fills in the entry. -1, with errno set, on failure. */
int tk_store_create(const struct tk_store *store, uint64_t start_unix_ns, uint64_t len_ns,
                    struct tk_store_entry *entry);
/* Gives a file new content, all at once or not at all. False, with errno set, on failure. */
bool tk_store_replace(const struct tk_store *store, const char *name, const void *bytes,
                      size_t len);

/* Deletes its own oldest recordings until the rest are within the limits, but none that is growing.
 * Returns the bytes that the rest take on the disk. */
uint64_t tk_store_prune(const struct tk_store *store);

#include "store/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/readers.h"
#include "base/text.h"

#define MARK_PREFIX ".takibi-"
#define DRAFT_SUFFIX ".draft"
/* A recording is closed a little late if its recorder is kept waiting for a CPU. */
#define OVERRUN_NS (10 * TK_SECOND)
#define DRAFT_LIFE_NS (600 * TK_SECOND)
#define LOCKING_SECONDS 10
#define MOST_TRIES 1000
/* Recordings tell what other users' programs do, so they are not for all to read. */
#define FOLDER_MODE 0750
#define FILE_MODE 0640

typedef TK_VEC(uint32_t) ids;

static void write_name(struct tk_store_entry *entry, uint64_t start_unix_ns, uint64_t seconds,
                       uint64_t pid, uint32_t id)
{
	time_t start = (time_t)(start_unix_ns / TK_SECOND);
	struct tm utc = { 0 };
	char when[32];

	gmtime_r(&start, &utc);
	strftime(when, sizeof(when), "%Y%m%dT%H%M%S", &utc);
	*entry = (struct tk_store_entry){ start_unix_ns / TK_MS * TK_MS,
		                              start_unix_ns + seconds * TK_SECOND + OVERRUN_NS };
	snprintf(entry->name, sizeof(entry->name),
	         "%s.%03" PRIu64 "Z-%" PRIu64 "s-%" PRIu64 "-%08" PRIx32 ".tkb", when,
	         start_unix_ns / TK_MS % 1000, seconds, pid, id);
}

/* Reads a number, and moves past the text that must follow it. */
static uint64_t read_part(const char **text, int base, const char *after)
{
	char *end;
	uint64_t number = strtoull(*text, &end, base);

	*text = tk_starts_with(end, after) ? end + strlen(after) : "";
	return number;
}

/* Returns the id in it, or 0 if write_name() would not give just this name. */
static uint32_t read_name(struct tk_store_entry *entry, const char *name)
{
	struct tm utc = { 0 };
	const char *rest = strptime(name, "%Y%m%dT%H%M%S.", &utc) ?: "";
	uint64_t start_unix_ns =
		(uint64_t)timegm(&utc) * TK_SECOND + read_part(&rest, 10, "Z-") * TK_MS;
	uint64_t seconds = read_part(&rest, 10, "s-");
	uint64_t pid = read_part(&rest, 10, "-");
	uint32_t id = (uint32_t)read_part(&rest, 16, ".tkb");

	write_name(entry, start_unix_ns, seconds, pid, id);
	entry->is_draft = strcmp(rest, DRAFT_SUFFIX) == 0;
	if (!tk_starts_with(name, entry->name) || (*rest && !entry->is_draft)) {
		*entry = (struct tk_store_entry){ .end_unix_ns = UINT64_MAX };
		id = 0;
	}
	snprintf(entry->name, sizeof(entry->name), "%s", name);
	return id;
}

static uint32_t id_of_mark(const char *name)
{
	const char *digits = tk_starts_with(name, MARK_PREFIX) ? name + strlen(MARK_PREFIX) : "";

	return strlen(digits) == 8 && strspn(digits, "0123456789abcdef") == 8
	           ? (uint32_t)strtoul(digits, NULL, 16)
	           : 0;
}

static bool has_id(const ids *marks, uint32_t id)
{
	for (size_t i = 0; i < marks->len; i++) {
		if (marks->at[i] == id)
			return true;
	}
	return false;
}

static int compare_entries(const void *a, const void *b)
{
	const struct tk_store_entry *x = a;
	const struct tk_store_entry *y = b;

	return TK_COMPARE(x->start_unix_ns, y->start_unix_ns) ?: strcmp(x->name, y->name);
}

static void close_listing(DIR **listing)
{
	if (*listing)
		closedir(*listing);
}

/* Writers that start at once may each leave a mark. entries may be NULL. */
static bool survey(const struct tk_store *store, ids *marks, tk_store_entries *entries,
                   bool with_drafts)
{
	tk_auto_close int fd = openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	tk_auto(close_listing) DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return false;
	tk_move_fd(&fd);
	for (const struct dirent *file; (file = readdir(listing));) {
		if (id_of_mark(file->d_name) && !tk_vec_push(marks, id_of_mark(file->d_name)))
			return false;
	}
	if (!entries)
		return true;
	rewinddir(listing);
	for (const struct dirent *file; (file = readdir(listing));) {
		struct tk_store_entry entry;
		uint32_t id = read_name(&entry, file->d_name);

		entry.is_own = has_id(marks, id);
		if ((tk_ends_with(entry.name, ".tkb") || (with_drafts && entry.is_draft)) &&
		    !tk_vec_push(entries, entry))
			return false;
	}
	tk_vec_sort(entries, compare_entries);
	return true;
}

bool tk_store_list(const struct tk_store *store, tk_store_entries *entries)
{
	tk_auto(tk_vec_clear) ids marks = { 0 };

	return survey(store, &marks, entries, false);
}

bool tk_store_open(struct tk_store *store, const char *path, struct tk_error *err)
{
	store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->fd >= 0)
		return true;
	bool is_private = errno == EACCES;
	tk_error_set(err, errno, "cannot open the folder %s", path);
	if (is_private)
		tk_error_advise(err, "Run takibi with sudo, or as the user who made it.");
	return false;
}

void tk_store_close(struct tk_store *store)
{
	tk_close(&store->fd);
	free(tk_move(store->path));
}

static bool make_folders(const char *path, mode_t mode)
{
	tk_auto_free char *copy = strdup(path);

	for (char *slash = copy; slash && *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		mkdir(copy, 0755);
		*slash = '/';
	}
	return mkdir(path, mode) == 0 || errno == EEXIST;
}

static bool leave_mark(const struct tk_store *store)
{
	char name[32];

	snprintf(name, sizeof(name), MARK_PREFIX "%08" PRIx32, store->id);
	tk_auto_close int fd =
		openat(store->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	return fd >= 0;
}

static bool choose_id(struct tk_store *store)
{
	uint64_t seed = tk_clock_ns(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;

	store->id = (uint32_t)tk_hash_u64(seed) ?: 1;
	return leave_mark(store);
}

bool tk_store_open_to_write(struct tk_store *store, const char *path, struct tk_error *err)
{
	tk_auto(tk_vec_clear) ids marks = { 0 };

	if (!make_folders(path, FOLDER_MODE))
		return tk_fail(err, errno, "cannot make the folder %s", path);
	if (!tk_store_open(store, path, err))
		return false;
	if (faccessat(store->fd, ".", W_OK, AT_EACCESS) != 0 || !survey(store, &marks, NULL, false) ||
	    (!marks.len && !choose_id(store)))
		return tk_fail(err, errno, "cannot write in the folder %s", path);
	store->id = marks.len ? marks.at[0] : store->id;
	return (store->path = realpath(path, NULL)) ||
	       tk_fail(err, errno, "cannot find the folder %s", path);
}

/* Whoever may write in the parent could have put a folder of their own in its place. */
static void open_again(const struct tk_store *store)
{
	struct stat old;
	struct stat new;

	if (fstat(store->fd, &old) != 0)
		return;
	bool is_missing = access(store->path, F_OK) != 0;
	tk_auto_close int fd = make_folders(store->path, S_IRWXU)
	                           ? open(store->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
	                           : -1;
	if (fd < 0 || fstat(fd, &new) != 0 ||
	    (new.st_uid != old.st_uid &&new.st_uid != geteuid() && new.st_uid != 0))
		return;
	if (is_missing &&
	    (fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, (uid_t)-1, old.st_gid) == 0))
		fchmod(fd, old.st_mode & ALLPERMS);
	dup3(fd, store->fd, O_CLOEXEC);
}

void tk_store_restore(const struct tk_store *store)
{
	if (!tk_is_file_at(store->fd, AT_FDCWD, store->path))
		open_again(store);
	leave_mark(store);
}

int tk_store_open_file(const struct tk_store *store, const char *name)
{
	tk_auto_close int fd = openat(store->fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(file.st_mode) ? tk_move_fd(&fd) : -1;
}

bool tk_store_is_growing(int fd)
{
	struct stat file;

	/* A writer takes the lock before it writes its first byte. */
	if (fstat(fd, &file) == 0 && !file.st_size && time(NULL) - file.st_mtime < LOCKING_SECONDS)
		return true;
	if (flock(fd, LOCK_SH | LOCK_NB) != 0)
		return errno == EWOULDBLOCK;
	flock(fd, LOCK_UN);
	/* Its finished copy may have taken its place since it was opened. */
	return fstat(fd, &file) == 0 && !file.st_nlink;
}

int tk_store_create(const struct tk_store *store, uint64_t start_unix_ns, uint64_t len_ns,
                    struct tk_store_entry *entry)
{
	int fd = -1;

	errno = EEXIST;
	/* Containers that share a volume can have the same pids. */
	for (uint64_t i = 0; i < MOST_TRIES && fd < 0 && errno == EEXIST; i++) {
		write_name(entry, start_unix_ns, (len_ns + TK_SECOND - 1) / TK_SECOND,
		           (uint64_t)getpid() + i, store->id);
		fd = openat(store->fd, entry->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	}
	entry->is_own = true;
	if (fd >= 0)
		TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
	return fd;
}

bool tk_store_replace(const struct tk_store *store, const char *name, const void *bytes, size_t len)
{
	char draft[NAME_MAX + 1];

	snprintf(draft, sizeof(draft), "%s" DRAFT_SUFFIX, name);
	unlinkat(store->fd, draft, 0);
	tk_auto_close int fd =
		tk_create_for(store->fd, draft, FILE_MODE, tk_readers_at(store->fd, name));
	if (fd < 0)
		return false;
	/* Without the sync, a power cut could leave neither the old content nor the new. */
	if (tk_write_all(fd, bytes, len) && fdatasync(fd) == 0 &&
	    renameat(store->fd, draft, store->fd, name) == 0)
		return true;
	int code = errno;
	unlinkat(store->fd, draft, 0);
	errno = code;
	return false;
}

static bool remove_unless_growing(const struct tk_store *store, const char *name)
{
	tk_auto_close int fd = tk_store_open_file(store, name);

	return !(fd >= 0 && tk_store_is_growing(fd)) && unlinkat(store->fd, name, 0) == 0;
}

uint64_t tk_store_prune(const struct tk_store *store)
{
	tk_auto(tk_vec_clear) tk_store_entries entries = { 0 };
	tk_auto(tk_vec_clear) ids marks = { 0 };
	uint64_t now_unix_ns = tk_clock_ns(CLOCK_REALTIME);
	uint64_t bytes = 0;
	bool is_full = false;

	survey(store, &marks, &entries, true);
	for (size_t i = entries.len; i--;) {
		const struct tk_store_entry *entry = &entries.at[i];
		uint64_t age_ns = now_unix_ns - TK_MIN(now_unix_ns, entry->end_unix_ns - OVERRUN_NS);
		struct stat file;

		if (!entry->is_own || fstatat(store->fd, entry->name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
		    !S_ISREG(file.st_mode))
			continue;
		uint64_t size = TK_MAX((uint64_t)file.st_size, (uint64_t)file.st_blocks * 512);
		is_full |= store->max_bytes && bytes + size > store->max_bytes;
		bool must_go = entry->is_draft
		                   ? age_ns > DRAFT_LIFE_NS
		                   : is_full || (store->max_age_ns && age_ns > store->max_age_ns);
		if (!must_go || !remove_unless_growing(store, entry->name))
			bytes += size;
	}
	return bytes;
}

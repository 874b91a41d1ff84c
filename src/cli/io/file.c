#include "cli/io/file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define LOCK_PATIENCE_NS TK_SECOND

static bool refuse(const struct tk_file *file, int code, struct tk_error *err)
{
	tk_error_set(err, code, "cannot write %s", file->name);
	if (code == EACCES || code == EROFS || code == ENOSPC)
		tk_error_advise(err, "Choose another place with -o, or run takibi in another folder.");
	return false;
}

static void give_to_sudo_caller(int fd, bool keeps_group)
{
	const char *uid = getenv("SUDO_UID");
	const char *gid = getenv("SUDO_GID");

	/* Some file systems have no owners, and the file is no less useful there. */
	if (geteuid() == 0 && uid && gid)
		(void)!fchown(fd, (uid_t)strtoul(uid, NULL, 10),
		              keeps_group ? (gid_t)-1 : (gid_t)strtoul(gid, NULL, 10));
}

static bool open_directly(struct tk_file *file, struct tk_error *err)
{
	if (strcmp(file->name, "-") == 0)
		file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	else
		file->fd = open(file->name, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
	return (file->fd >= 0 && write(file->fd, "", 0) == 0) || refuse(file, errno, err);
}

static bool open_beside(struct tk_file *file, struct tk_error *err)
{
	const char *name = tk_basename(file->path);
	struct tk_readers readers = tk_readers_meet(file->readers, tk_readers_at(AT_FDCWD, file->path));

	for (unsigned attempt = 0; file->fd < 0; attempt++) {
		tk_auto_free char *temporary = NULL;

		if (asprintf(&temporary, "%.*s.takibi-%d-%u", (int)(name - file->path), file->path,
		             getpid(), attempt) < 0) {
			temporary = NULL;
			return tk_fail_memory(err);
		}
		file->fd = tk_create_for(AT_FDCWD, temporary, 0666, readers);
		if (file->fd >= 0)
			file->temporary = tk_move(temporary);
		else if (errno != EEXIST)
			return refuse(file, errno, err);
	}
	give_to_sudo_caller(file->fd, readers.kind == TK_READERS_GROUP);
	flock(file->fd, LOCK_EX | LOCK_NB);
	/* A full disk still takes an empty file. */
	return (pwrite(file->fd, "", 1, 0) == 1 && ftruncate(file->fd, 0) == 0) ||
	       refuse(file, errno, err);
}

static bool names_a_descriptor(const char *name)
{
	return strcmp(name, "-") == 0 || tk_starts_with(name, "/dev/std") ||
	       tk_starts_with(name, "/dev/fd/") || tk_starts_with(name, "/proc/self/fd/");
}

bool tk_file_open(struct tk_file *file, struct tk_error *err)
{
	struct stat existing;

	if (names_a_descriptor(file->name))
		return open_directly(file, err);
	bool exists = stat(file->name, &existing) == 0;
	if (!exists && (errno != ENOENT || !*tk_basename(file->name)))
		return refuse(file, errno, err);
	if (exists && !file->was_opened)
		file->earlier = existing;
	file->was_opened = true;
	if (file->replacing == TK_REPLACE_NONE)
		exists = false;
	if (exists && !S_ISREG(existing.st_mode))
		return open_directly(file, err);
	if (exists && access(file->name, W_OK) != 0)
		return refuse(file, errno, err);
	bool is_link = exists && lstat(file->name, &existing) == 0 && S_ISLNK(existing.st_mode);
	file->path = is_link ? realpath(file->name, NULL) : strdup(file->name);
	return file->path ? open_beside(file, err) : refuse(file, errno, err);
}

bool tk_file_set_name(struct tk_file *file, struct tk_error *err, const char *format, ...)
{
	va_list arguments;
	char *name;

	va_start(arguments, format);
	int len = vasprintf(&name, format, arguments);
	va_end(arguments);
	if (len < 0)
		return tk_fail_memory(err);
	free(file->own_name);
	file->name = file->own_name = name;
	file->was_opened = false;
	file->earlier = (struct stat){ 0 };
	return true;
}

/* Makes looking at a path and moving a file there one step, among takibis. Any program can hold
 * such a lock, and not every file system has them, so it goes on without. Returns what to close. */
static int lock_folder(const char *path)
{
	tk_auto(tk_buffer_clear) struct tk_buffer folder = { 0 };
	uint64_t until_ns = tk_now_ns() + LOCK_PATIENCE_NS;

	tk_buffer_printf(&folder, "%.*s.", (int)(tk_basename(path) - path), path);
	int fd = open(tk_buffer_string(&folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && tk_now_ns() < until_ns)
		usleep(1000);
	return fd;
}

static bool is_taken(const struct tk_file *file)
{
	struct stat there;

	if (file->replacing == TK_REPLACE_NONE)
		return lstat(file->path, &there) == 0;
	if (file->replacing == TK_REPLACE_ANY || stat(file->path, &there) != 0)
		return false;
	if (there.st_ino != file->earlier.st_ino ||
	    tk_timespec_ns(there.st_mtim) != tk_timespec_ns(file->earlier.st_mtim))
		return true;
	tk_auto_close int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* The number goes before all the extensions, which tell the format. */
static bool take_free_name(struct tk_file *file, struct tk_error *err)
{
	const char *extensions = strchrnul(tk_basename(file->path) + 1, '.');
	struct stat there;

	file->number = 1;
	do {
		if (!tk_file_set_name(file, err, "%.*s-%u%s", (int)(extensions - file->path), file->path,
		                      ++file->number, extensions))
			return false;
	} while (lstat(file->name, &there) == 0);
	free(file->path);
	return (file->path = strdup(file->name)) || tk_fail_memory(err);
}

static bool move_aside(const struct tk_file *file, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer old = { 0 };
	tk_auto_close int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

	tk_buffer_printf(&old, "%s.old", file->path);
	if (fd >= 0)
		tk_restrict_to(fd, tk_readers_at(AT_FDCWD, tk_buffer_string(&old)));
	return rename(file->path, tk_buffer_string(&old)) == 0 || errno == ENOENT ||
	       tk_fail(err, errno, "cannot keep the earlier %s as %s", file->name,
	               tk_buffer_string(&old));
}

bool tk_file_place(struct tk_file *file, bool keep_old, struct tk_error *err)
{
	if (!file->temporary)
		return true;
	__attribute__((unused)) tk_auto_close int lock =
		file->replacing == TK_REPLACE_ANY ? -1 : lock_folder(file->path);
	if ((is_taken(file) && !take_free_name(file, err)) || (keep_old && !move_aside(file, err)))
		return false;
	if (rename(file->temporary, file->path) != 0)
		return refuse(file, errno, err);
	free(tk_move(file->temporary));
	return true;
}

void tk_file_close(struct tk_file *file)
{
	if (file->temporary)
		unlink(file->temporary);
	free(tk_move(file->temporary));
	free(tk_move(file->path));
	tk_close(&file->fd);
}

void tk_file_clear(struct tk_file *file)
{
	tk_file_close(file);
	free(tk_move(file->own_name));
}

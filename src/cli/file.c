#include "cli/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/util.h"

static bool refuse(const struct tk_file *file, int code, struct tk_error *err)
{
	tk_error_set(err, code, "cannot write %s", file->name);
	if (code == EACCES || code == EROFS || code == ENOSPC)
		tk_error_advise(err, "Choose another place with -o, or run takibi in another folder.");
	return false;
}

static void give_to_sudo_caller(int fd)
{
	const char *uid = getenv("SUDO_UID");
	const char *gid = getenv("SUDO_GID");

	/* Some file systems have no owners, and the file is no less useful there. */
	if (geteuid() == 0 && uid && gid)
		(void)!fchown(fd, (uid_t)strtoul(uid, NULL, 10), (gid_t)strtoul(gid, NULL, 10));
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

	for (unsigned attempt = 0; file->fd < 0; attempt++) {
		tk_auto_free char *temporary = NULL;

		if (asprintf(&temporary, "%.*s.takibi-%d-%u", (int)(name - file->path), file->path,
		             getpid(), attempt) < 0) {
			temporary = NULL;
			return tk_fail_memory(err);
		}
		file->fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (file->fd >= 0)
			file->temporary = tk_move(temporary);
		else if (errno != EEXIST)
			return refuse(file, errno, err);
	}
	give_to_sudo_caller(file->fd);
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
	if (exists && !S_ISREG(existing.st_mode))
		return open_directly(file, err);
	if (exists && access(file->name, W_OK) != 0)
		return refuse(file, errno, err);
	file->path = exists ? realpath(file->name, NULL) : strdup(file->name);
	return file->path ? open_beside(file, err) : refuse(file, errno, err);
}

bool tk_file_place(struct tk_file *file, bool keep_old, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer old = { 0 };

	if (!file->temporary)
		return true;
	tk_buffer_printf(&old, "%s.old", file->path);
	if (keep_old && rename(file->path, tk_buffer_string(&old)) != 0 && errno != ENOENT)
		return tk_fail(err, errno, "cannot keep the earlier %s as %s", file->name,
		               tk_buffer_string(&old));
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

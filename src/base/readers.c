#include "base/readers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/buffer.h"
#include "base/util.h"

/* With an access control list, a file's group bits no longer tell who its readers are. */
static bool has_acl(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

struct tk_readers tk_readers_of(int fd)
{
	struct stat file;

	if (fstat(fd, &file) != 0)
		return (struct tk_readers){ TK_READERS_OWNER };
	if (!S_ISREG(file.st_mode) || (file.st_mode & S_IRGRP && file.st_mode & S_IROTH))
		return (struct tk_readers){ TK_READERS_ALL };
	if (file.st_mode & S_IRGRP && !has_acl(fd))
		return (struct tk_readers){ TK_READERS_GROUP, file.st_gid };
	return (struct tk_readers){ TK_READERS_OWNER };
}

struct tk_readers tk_readers_at(int folder_fd, const char *path)
{
	tk_auto_close int fd = openat(folder_fd, path, O_PATH | O_CLOEXEC);

	return fd < 0 ? (struct tk_readers){ TK_READERS_ALL } : tk_readers_of(fd);
}

struct tk_readers tk_readers_meet(struct tk_readers a, struct tk_readers b)
{
	if (a.kind == TK_READERS_GROUP && b.kind == TK_READERS_GROUP && a.group != b.group)
		return (struct tk_readers){ TK_READERS_OWNER };
	return a.kind > b.kind ? a : b;
}

/* umask() tells it only by changing it, under the other threads' feet. */
static mode_t read_umask(void)
{
	tk_auto(tk_buffer_clear) struct tk_buffer status = { 0 };
	const char *line = tk_buffer_add_file(&status, "/proc/thread-self/status")
	                       ? strstr(tk_buffer_string(&status), "\nUmask:")
	                       : NULL;

	return line ? (mode_t)strtoul(strchr(line, ':') + 1, NULL, 8) : S_IRWXG | S_IRWXO;
}

/* Whoever opens a file keeps that access. So it starts private, and its group is let in only once
 * that is the right one. */
int tk_create_for(int folder_fd, const char *path, mode_t mode, struct tk_readers readers)
{
	int fd = openat(folder_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                readers.kind == TK_READERS_ALL ? mode : mode & S_IRWXU);

	if (fd >= 0 && readers.kind == TK_READERS_GROUP && !has_acl(fd) &&
	    fchown(fd, (uid_t)-1, readers.group) == 0)
		fchmod(fd, mode & (S_IRWXU | S_IRGRP) & ~read_umask());
	return fd;
}

bool tk_restrict_to(int fd, struct tk_readers readers)
{
	struct stat file;

	if (fstat(fd, &file) != 0)
		return false;
	if (readers.kind == TK_READERS_ALL || !S_ISREG(file.st_mode))
		return true;
	bool keeps_group =
		readers.kind == TK_READERS_GROUP && readers.group == file.st_gid && !has_acl(fd);
	mode_t excess = file.st_mode & (keeps_group ? S_IRWXO : S_IRWXG | S_IRWXO);
	/* Where its owner is refused, the file system has no modes. */
	return !excess || fchmod(fd, file.st_mode & ALLPERMS & ~excess) == 0 ||
	       file.st_uid == geteuid();
}

int tk_overwrite_for(const char *path, struct tk_readers readers)
{
	tk_auto_close int fd = tk_create_for(AT_FDCWD, path, 0666, readers);

	if (fd >= 0 || errno != EEXIST)
		return tk_move_fd(&fd);
	/* It can be a link to a file that is yet to be made. */
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY,
	          readers.kind == TK_READERS_ALL ? 0666 : 0600);
	/* A device or a pipe cannot be truncated. */
	if (fd < 0 || !tk_restrict_to(fd, readers) || (ftruncate(fd, 0) != 0 && errno != EINVAL))
		return -1;
	return tk_move_fd(&fd);
}

#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/util.h"

/* The kernel caches a file in pieces as large as its writes, and maps a whole piece at a touch. */
#define LARGEST_WRITE (64 * TK_KIB)

bool tk_write_all(int fd, const void *bytes, size_t len)
{
	const char *rest = bytes;

	for (ssize_t done; len; rest += done, len -= (size_t)done) {
		if ((done = TEMP_FAILURE_RETRY(write(fd, rest, TK_MIN(len, LARGEST_WRITE)))) <= 0)
			return false;
	}
	return true;
}

bool tk_is_file_at(int fd, int folder_fd, const char *path)
{
	struct stat opened;
	struct stat named;

	return fstat(fd, &opened) == 0 && fstatat(folder_fd, path, &named, 0) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

const char *tk_scratch_folder(void)
{
	return getenv("TMPDIR") ?: "/var/tmp";
}

/* Some file systems lack O_TMPFILE. */
int tk_open_scratch(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/takibi-XXXXXX", tk_scratch_folder());
	int fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

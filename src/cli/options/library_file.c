#include "cli/options/library_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/util.h"

/* All may read it, since the command can run as another user. */
#define MODE 0755

static bool is_ours_alone(const struct stat *file)
{
	return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/* LD_PRELOAD and -agentpath have no way to quote these characters. */
static int open_folder(const char *folder)
{
	struct statvfs mount;
	struct stat file;

	if (*folder != '/' || strpbrk(folder, " :=$"))
		return -1;
	bool is_new = mkdir(folder, MODE) == 0;
	tk_auto_close int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (is_new)
		fchmod(fd, MODE);
	return fd >= 0 && fstat(fd, &file) == 0 && is_ours_alone(&file) && fstatvfs(fd, &mount) == 0 &&
	               !(mount.f_flag & ST_NOEXEC)
	           ? tk_move_fd(&fd)
	           : -1;
}

static bool has_bytes(int folder_fd, const char *name, struct tk_reader bytes)
{
	tk_auto_close int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	tk_auto(tk_buffer_clear) struct tk_buffer found = { 0 };
	struct stat file;

	return fd >= 0 && fstat(fd, &file) == 0 && is_ours_alone(&file) &&
	       file.st_size == (off_t)bytes.len && tk_buffer_add_fd(&found, fd) &&
	       found.len == bytes.len && memcmp(found.data, bytes.data, bytes.len) == 0;
}

static bool write_in(int folder_fd, const char *name, struct tk_reader bytes)
{
	char temporary[NAME_MAX];

	snprintf(temporary, sizeof(temporary), ".%s.%d", name, getpid());
	tk_auto_close int fd =
		openat(folder_fd, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, MODE);
	if (fd >= 0 && fchmod(fd, MODE) == 0 && tk_write_all(fd, bytes.data, bytes.len) &&
	    renameat(folder_fd, temporary, folder_fd, name) == 0)
		return true;
	unlinkat(folder_fd, temporary, 0);
	return false;
}

bool tk_library_file(const char *name, struct tk_reader bytes, struct tk_buffer *path,
                     struct tk_error *err)
{
	char home_cache[PATH_MAX];
	char file[64];

	snprintf(home_cache, sizeof(home_cache), "%s/.cache", getenv("HOME") ?: "/nonexistent");
	snprintf(file, sizeof(file), "%s-%08x.so", name, tk_crc32(0, bytes.data, bytes.len));
	const char *parents[] = { geteuid() ? getenv("XDG_CACHE_HOME") ?: home_cache : "/var/cache",
		                      "/var/tmp", "/tmp", getenv("TMPDIR") ?: "" };
	for (size_t i = 0; i < TK_COUNT(parents); i++) {
		path->len = 0;
		tk_buffer_printf(path, i ? "%s/takibi-%u" : "%s/takibi", parents[i], geteuid());
		tk_auto_close int folder_fd = *parents[i] ? open_folder(tk_buffer_string(path)) : -1;

		tk_buffer_printf(path, "/%s", file);
		if (folder_fd >= 0 &&
		    (has_bytes(folder_fd, file, bytes) || write_in(folder_fd, file, bytes)))
			return !path->failed || tk_fail_memory(err);
	}
	tk_error_set(err, 0, "found no folder for the library that the command must load");
	tk_error_advise(err, "Set TMPDIR to one that can be written, and is not mounted noexec.");
	return false;
}

/* Where an open file really lies, whatever links led to it. Any thread. */
#pragma once

#include <limits.h>

#include "base/util.h"

struct tk_path {
	char text[PATH_MAX];
};

/* It is empty if that cannot be told. */
static inline char *tk_path_of(int fd, struct tk_path *path)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t len = readlink(link, path->text, sizeof(path->text) - 1);
	path->text[TK_MAX(len, 0)] = '\0';
	return path->text;
}

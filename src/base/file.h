/* Plain descriptors. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False, with errno set, unless all was written. */
bool tk_write_all(int fd, const void *bytes, size_t len);

/* Whether the path leads to that open file. folder_fd is as for openat(). */
bool tk_is_file_at(int fd, int folder_fd, const char *path);

/* $TMPDIR, or else /var/tmp, since /tmp is often memory. */
const char *tk_scratch_folder(void);
/* A new file there that has no name, or -1 with errno set. */
int tk_open_scratch(void);

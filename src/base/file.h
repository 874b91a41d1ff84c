/* Plain descriptors. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* False, with errno set, unless all was written. */
bool tk_write_all(int fd, const void *bytes, size_t len);

/* $TMPDIR, or else /var/tmp, since /tmp is often memory. */
const char *tk_scratch_folder(void);
/* A new file there that has no name, or -1 with errno set. */
int tk_open_scratch(void);

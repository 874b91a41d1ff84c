/* How the object layer gets at other files than the one that it was given. It never opens a path
 * itself: only the caller knows in which root a path is meant. Any thread. */
#pragma once

#include <stdbool.h>

struct tk_opener {
	/* A descriptor for reading a regular file, or -1. */
	int (*open)(const void *context, const char *path);
	const void *context;
};

/* Where to look for the debug information of a binary. Zeroed members are left out. */
struct tk_debug_search {
	struct tk_opener target; /* the file system that the binary lives in */
	struct tk_opener host;   /* our own; asked only by build-id */
	struct tk_opener extra;  /* takes a build-id in place of a path */
	/* Once true, downloads end and no more are begun. */
	const _Atomic bool *give_up;
};

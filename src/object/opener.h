/* How the object layer gets at other files than the one that it was given. It never opens a path
 * itself: only the caller knows in which root a path is meant. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tk_opener {
	/* A descriptor for reading a regular file, or -1. */
	int (*open)(const void *context, const char *path);
	const void *context;
};

/* How the downloads for one profile have fared. Zeroed, none has been tried. One thread at a time.
 */
struct tk_downloads {
	uint64_t wasted_ns; /* on servers that sent little or nothing */
	bool has_given_up;  /* since that was too long */
};

/* Where to look for the debug information of a binary. Zeroed members are left out. */
struct tk_debug_search {
	struct tk_opener target; /* the file system that the binary lives in */
	struct tk_opener host;   /* our own; asked only by build-id */
	struct tk_opener extra;  /* takes a build-id in place of a path */
	/* Once true, downloads end and no more are begun. */
	const _Atomic bool *give_up;
	struct tk_downloads *downloads; /* lent by the thread that downloads, for as long as it does */
};

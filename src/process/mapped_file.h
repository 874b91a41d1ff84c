/* Opening the very file behind a mapping, though it may have been renamed, replaced or deleted, and
 * its process may have exited. One thread at a time. */
#pragma once

#include <limits.h>

#include "process/mapped.h"
#include "process/roots.h"

/* One attempt to find a mapped file. */
struct tk_file_search {
	pid_t pid;
	const struct tk_region *region;
	uint64_t time_ns; /* of the mapping */
	/* These are filled in. */
	char path[PATH_MAX];
	struct tk_opener files; /* in the target's root, or in the one where the file turned up */
	struct tk_elf *copy;    /* for the caller to take */
};

/* Returns a descriptor. Or -1, and then there may be a copy of what the process has loaded of the
 * file. */
int tk_open_mapped_file(struct tk_file_search *search, struct tk_roots *roots);

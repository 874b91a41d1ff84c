/* The roots of the targets, kept open so that their files can be found after they exit. Processes
 * with the same files and user share one. One thread at a time. */
#pragma once

#include "base/vec.h"
#include "process/root.h"

/* Zeroed, it is empty. */
struct tk_roots {
	TK_VEC(struct tk_root *) all;
	/* One look at a root serves all the mappings that were read together. */
	struct {
		pid_t pid;
		uint64_t time_ns;
		const struct tk_root *root;
	} last;
};

void tk_roots_clear(struct tk_roots *roots);

/* For a process that mapped something at that time. NULL if it is out of reach. */
const struct tk_root *tk_roots_get(struct tk_roots *roots, pid_t pid, uint64_t time_ns);

/* Closes those that have not been asked for lately and are not needed, but never the first. */
void tk_roots_sweep(struct tk_roots *roots,
                    bool (*is_needed)(const void *context, const struct tk_root *root),
                    const void *context);

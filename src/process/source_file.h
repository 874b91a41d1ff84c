/* Opens the source files that a target names, with no more rights than it had. Any thread. */
#pragma once

#include "process/root.h"
#include "profile/rights.h"

/* Keeps that process's root, and is true, if it is not ours. */
bool tk_root_open_other(struct tk_root *root, pid_t pid);

/* A descriptor for reading a regular file, or -1. other_root is that of a target in a container, or
 * NULL. A relative path is looked for in the working folder. */
int tk_open_source_file(const struct tk_root *other_root, struct tk_rights rights,
                        const char *path);

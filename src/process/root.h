/* The file system as one target sees it. It stays readable after the target, or its container, is
 * gone. Immutable, so any thread may use it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "object/opener.h"

struct tk_root {
	int fd;
	int namespace_fd; /* keeps what is mounted below the root in place; may be -1 */
	dev_t device;
	ino_t inode;
	ino_t mount_namespace;
	uid_t uid; /* the target's */
	gid_t gid;
	uint64_t used_ns; /* for its owner */
};

/* False if the process is gone or out of reach. */
bool tk_root_open(struct tk_root *root, pid_t pid);
void tk_root_close(struct tk_root *root);
/* These serve a closed one too. The first also compares the users. */
bool tk_root_same(const struct tk_root *a, const struct tk_root *b);
bool tk_root_same_files(const struct tk_root *a, const struct tk_root *b);
bool tk_root_is_ours(const struct tk_root *root);

/* These return a descriptor for reading a regular file, or -1. Nothing else is ever opened, since
 * opening a device or a pipe has effects. */

/* Takes an O_PATH descriptor, or -1. */
int tk_reopen_regular(int path_fd);
int tk_open_regular(const char *path);
/* Symbolic links stay inside the root. */
int tk_root_open_file(const struct tk_root *root, const char *path);
/* The same, if every user may read it. */
int tk_root_open_public(const struct tk_root *root, const char *path);

/* Opens files in the root with no more rights than the target has. root must outlive it. */
struct tk_opener tk_root_opener(const struct tk_root *root);
/* The same for a process whose user is not known. */
struct tk_opener tk_root_strangers_opener(const struct tk_root *root);
/* Opens our own files. */
struct tk_opener tk_host_opener(void);

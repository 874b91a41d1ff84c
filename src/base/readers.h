/* Who may read a file, beside its owner. An output gets no more readers than the file that it
 * replaces, or than any that it was made from. Any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* From the widest to the narrowest. */
enum tk_readers_kind {
	TK_READERS_ALL,
	TK_READERS_GROUP,
	TK_READERS_OWNER,
};

/* Zeroed, it is everyone. */
struct tk_readers {
	enum tk_readers_kind kind;
	gid_t group;
};

/* Of an open file, which may be an O_PATH descriptor. What is no regular file sets no limit. */
struct tk_readers tk_readers_of(int fd);
/* Likewise. A file that is missing sets no limit. */
struct tk_readers tk_readers_at(int folder_fd, const char *path);

/* Those who are in both. */
struct tk_readers tk_readers_meet(struct tk_readers a, struct tk_readers b);

/* Makes a file that does not exist yet, with no more than `mode`, the umask and the readers allow.
 * Returns a descriptor for writing, or -1 with errno set. */
int tk_create_for(int folder_fd, const char *path, mode_t mode, struct tk_readers readers);

/* Takes from a file all its readers who are not among these. False, with errno set, on failure. */
bool tk_restrict_to(int fd, struct tk_readers readers);

/* Opens a file to write it in place, as fopen(path, "w") does, but for these readers at most.
 * Returns a descriptor, or -1 with errno set. */
int tk_overwrite_for(const char *path, struct tk_readers readers);

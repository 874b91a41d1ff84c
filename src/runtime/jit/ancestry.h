/* The processes that one was forked from with no exec since. It has their generated code, whose
 * names are in their files. One thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define TK_MOST_ANCESTORS 4

/* Zeroed, it is empty. */
struct tk_ancestry {
	pid_t pids[TK_MOST_ANCESTORS]; /* the parent first */
	size_t count;
	uint64_t start_ns; /* when the program was first seen */
	uint64_t fork_ns;  /* of the process itself; 0 if unknown */
	char *dump_path;   /* of its own jitdump file, or NULL */
	char *inherited_dump_path;
};

void tk_ancestry_clear(struct tk_ancestry *ancestry);

/* Fills an empty one for a child. */
void tk_ancestry_extend(struct tk_ancestry *child, const struct tk_ancestry *parent,
                        pid_t parent_pid, uint64_t parent_start_ns, uint64_t fork_ns);

/* Adds the live ancestors whose forks were not seen. */
void tk_ancestry_complete(struct tk_ancestry *ancestry, pid_t pid);

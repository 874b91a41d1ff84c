/* Where source files are looked for, and with whose rights. Set it up on one thread; any may then
 * open files. */
#pragma once

#include "format/sources.h"
#include "process/root.h"

/* Zeroed, it looks in our own file system. */
struct tk_source_places {
	bool is_off;
	TK_VEC(const char *) folders; /* that the user has vouched for */
	bool has_root;                /* that of a target in a container, while it is recorded */
	struct tk_root root;
};

void tk_source_places_clear(struct tk_source_places *places);

/* Keeps that process's root, if it is not ours. */
void tk_source_places_enter(struct tk_source_places *places, pid_t pid);

/* Valid as long as the places, which may be NULL for zeroed ones. */
struct tk_source_finder tk_source_places_finder(const struct tk_source_places *places);

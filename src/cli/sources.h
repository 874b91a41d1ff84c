/* Where a command looks for source files. Set it up on the main thread; any may then open files. */
#pragma once

#include "format/sources.h"
#include "process/root.h"

/* Zeroed, it looks in our own file system. */
struct tk_source_places {
	bool is_off;
	TK_VEC(const char *) folders;
	/* While recording, files are those that the target sees, and may read. */
	bool is_confined;
	bool has_root;
	struct tk_root root;
};

void tk_source_places_clear(struct tk_source_places *places);

/* pid may be 0, and then only the folders are left. */
void tk_source_places_confine(struct tk_source_places *places, pid_t pid);

/* Valid as long as the places. */
struct tk_source_finder tk_source_places_finder(const struct tk_source_places *places);

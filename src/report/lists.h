/* Every listing, each of which prints itself as text or as JSON. listing.h has what they share. */
#pragma once

#include "report/listing.h"

typedef bool tk_lister(const struct tk_listing *listing, struct tk_error *err);

/* functions.c: the hottest, and their sums by binary and by whose code they are. */
tk_lister tk_list_functions, tk_list_binaries, tk_list_packages;
/* own_lines.c. The second says nothing where there are none, or they add nothing to the functions.
 */
tk_lister tk_list_own_lines, tk_list_telling_lines;
/* threads.c: sums by what a sample carries. */
tk_lister tk_list_threads, tk_list_processes, tk_list_labels;
/* markers.c. The second has only those that recur within another, and may say nothing. */
tk_lister tk_list_markers, tk_list_repeated_markers;
/* calls.c */
tk_lister tk_list_stacks, tk_list_tree, tk_list_callers;
/* Each of these has a file of its name. */
tk_lister tk_list_source, tk_list_asm, tk_list_waits, tk_list_locks, tk_list_memory;

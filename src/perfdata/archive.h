/* The files of processes that are long gone, for a recording that another tool made. A file is used
 * only if it has the recorded build-id; where none was recorded, only if it is the very inode on
 * the same machine, unchanged since, or lies where the user said to look. One thread at a time; the
 * modules and the openers are for any thread. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "object/module.h"
#include "process/procfs.h"

/* Each may be NULL. */
struct tk_archive_places {
	const char *symfs;    /* a copy of the recorded machine's files */
	const char *cache;    /* perf's, by build-id */
	const char *kallsyms; /* the recorded kernel's symbols */
};

/* Zeroed but for the first members, it is ready. It must not move once it is used. */
struct tk_archive {
	struct tk_archive_places places;
	bool is_another_machine; /* these two are both false if it is not known */
	bool is_this_machine;
	bool is_this_kernel;
	uint64_t written_unix_ns; /* of the recording; 0 if unknown */

	TK_VEC(struct tk_module *) modules;
	struct tk_strings keys; /* a key's id is its module's index plus 1 */
};

void tk_archive_clear(struct tk_archive *archive);

/* The module for a mapping, with a hold for the caller. It has no `elf` if no file matches. NULL
 * for anonymous memory. The build-id is in hex, or "". */
struct tk_module *tk_archive_module(struct tk_archive *archive, const struct tk_region *region,
                                    const char *build_id);

/* Opens the files in which JIT compilers name their code. */
struct tk_opener tk_archive_jit_opener(const struct tk_archive *archive);

/* From perf's cache, or -1. An entry is a folder with "/elf", "/vdso", "/debug" or "/kallsyms" in
 * it, or once was the file: "". */
int tk_archive_open_cached(const struct tk_archive *archive, const char *build_id,
                           const char *member);

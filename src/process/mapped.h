/* What a mapping tells of the file behind it, whether its process lives or is long gone. Any
 * thread. */
#pragma once

#include <sys/stat.h>

#include "base/slice.h"
#include "object/elf.h"
#include "process/procfs.h"
#include "process/remote.h"

#define TK_VDSO "[vdso]"

/* The file offset of an inferred region that starts where its file's code does. */
#define TK_START_OF_CODE UINT64_MAX

typedef TK_VEC(struct tk_region) tk_regions;

/* Adds the code in the text of a maps file, which is changed. Code that has been moved to huge
 * pages leaves a gap among its file's mappings. So before other code that fills such a gap, it
 * infers a region of that file. False when memory runs out. */
bool tk_regions_parse(char *text, tk_regions *regions);

/* The region's file offset, also if it is TK_START_OF_CODE. elf may be NULL. */
uint64_t tk_region_file_off(const struct tk_region *region, const struct tk_elf *elf);

enum tk_likeness {
	TK_LIKENESS_UNKNOWN, /* the memory cannot be read */
	TK_LIKENESS_DIFFERENT,
	TK_LIKENESS_SAME,
};

/* Compares a few parts of the code in memory with the file's. One may differ, since debuggers and
 * probes change code. */
enum tk_likeness tk_compare_code(const struct tk_remote *remote, uint64_t mem_addr, uint64_t size,
                                 const struct tk_elf *elf, uint64_t file_off);
/* The same for a region, and for its file's headers too, which have the build-id and the first
 * symbols. */
enum tk_likeness tk_region_compare(const struct tk_region *region, const struct tk_remote *remote,
                                   const struct tk_elf *elf);

/* Without the mark of a deleted file. */
struct tk_slice tk_region_path(const struct tk_region *region);

/* Whether it is a file that a JIT compiler maps only to tell profilers of it. */
bool tk_is_jitdump(const char *path);
/* JIT compilers map memory twice through these, once to write and once to run. */
bool tk_is_shared_memory(const char *path);

/* Whether the open file has the mapping's inode, and not a later one with its number. It fills
 * *file. */
bool tk_region_has_inode_of(const struct tk_region *region, int fd, struct stat *file);

/* All 64-bit processes on one kernel share a vDSO. This is ours, or NULL if the region cannot be
 * that. */
struct tk_elf *tk_region_own_vdso(const struct tk_region *region);

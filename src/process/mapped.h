/* What a mapping tells of the file behind it, whether its process lives or is long gone. Any
 * thread. */
#pragma once

#include <sys/stat.h>

#include "base/slice.h"
#include "object/elf.h"
#include "process/procfs.h"

#define TK_VDSO "[vdso]"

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

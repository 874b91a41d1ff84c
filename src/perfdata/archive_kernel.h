/* The symbols of the kernel that another tool's recording was made on. Any thread. */
#pragma once

#include "object/symbols.h"
#include "perfdata/archive.h"

/* Whether a kernel's code lay exactly where the running one's does. */
bool tk_archive_is_running_kernel(const struct tk_region *code);

/* Adds the recorded kernel's functions, at their distance from the symbol `anchor`, which was at
 * anchor_mem_addr. False if no list of them is known to be that kernel's. */
bool tk_archive_kernel_symbols(const struct tk_archive *archive, const char *build_id,
                               const char *anchor, uint64_t anchor_mem_addr,
                               struct tk_symbols *symbols);

/* The binaries that targets have mapped. Each is opened when its mapping appears, checked to be the
 * very file that was mapped, and kept open while it is held, so it can be deleted or replaced
 * afterwards. One that is gone by then is read from the process's memory. One thread at a time; the
 * modules themselves are for any thread. */
#pragma once

#include "object/module.h"
#include "process/mapped.h"

struct tk_modules;

/* `search` gives the modules all but their target's root. NULL when memory runs out. */
struct tk_modules *tk_modules_new(const struct tk_debug_search *search);
void tk_modules_free(struct tk_modules *modules);

/* The module for a region that pid mapped at time_ns, with a hold for the caller. It has no
 * `elf` if the file is out of reach. NULL for anonymous memory. */
struct tk_module *tk_modules_get(struct tk_modules *modules, pid_t pid,
                                 const struct tk_region *region, uint64_t time_ns);

/* Whether what tk_modules_get() gave for this region at time_ns is out of date, because the file
 * has been overwritten in place, or another has its inode. */
bool tk_modules_rewritten_since(struct tk_modules *modules, pid_t pid,
                                const struct tk_region *region, uint64_t time_ns);

/* Lets go of the roots that nothing needs any more, and of closed modules that were never sampled.
 */
void tk_modules_sweep(struct tk_modules *modules);

/* Tells the time, on any rising scale. A module is freed once it has been found closed, and has not
 * been asked for again, since a time before `forgotten`. Its id is not given to another. */
void tk_modules_age(struct tk_modules *modules, uint64_t now, uint64_t forgotten);

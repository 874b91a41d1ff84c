/* The code that one process has mapped. The kernel does not report unmapping, so a mapping lasts
 * until another covers it, or a review finds it gone. A zeroed space is empty. One thread at a
 * time. */
#pragma once

#include "object/module.h"
#include "process/remote.h"

struct tk_mapping {
	uint64_t start_mem_addr;
	uint64_t end_mem_addr;
	uint64_t file_off;
	struct tk_module *module; /* held by the space; NULL for anonymous memory */
	bool is_gone;             /* as the last review found */
};

struct tk_space {
	TK_VEC(struct tk_mapping) mappings; /* sorted, and none overlap */
	/* Code from binaries that other memory has covered, which may be a copy of it. */
	TK_VEC(struct tk_mapping) covered;
	unsigned checks_left; /* before those are forgotten */
	size_t added_count;   /* since the last review */
	uint64_t reviewed_ns; /* until what that found gone has been removed; then 0 */
};

/* These two are false when memory runs out. */
bool tk_space_map(struct tk_space *space, const struct tk_mapping *mapping);
bool tk_space_copy(struct tk_space *to, const struct tk_space *from);
void tk_space_clear(struct tk_space *space);

/* Keeps anonymous code, which a JIT compiler makes writable, and so not code, for a while. */
void tk_space_unmap_files(struct tk_space *space);

/* For each event of a live process. After many new mappings it looks in /proc for those that are
 * gone. It removes them once events have passed the time of that look. */
void tk_space_review(struct tk_space *space, pid_t pid, uint64_t time_ns);

/* Gives covered code its binary back if the process has the same bytes there, as it has after
 * moving its code to huge pages. For each sample, since the bytes can come later than the mapping.
 */
void tk_space_uncover(struct tk_space *space, const struct tk_remote *remote);

/* NULL if there is none. Its module counts as sampled. Valid until the space changes. */
const struct tk_mapping *tk_space_find(const struct tk_space *space, uint64_t mem_addr);

static inline bool tk_mapping_has(const struct tk_mapping *mapping, uint64_t mem_addr)
{
	return mem_addr >= mapping->start_mem_addr && mem_addr < mapping->end_mem_addr;
}

/* One binary that a target has mapped, shared by the threads that unwind and name. Its tables are
 * loaded when first asked for, since most mapped files are never sampled. Any thread. */
#pragma once

#include <pthread.h>

#include "object/cfi.h"
#include "object/go.h"
#include "object/opener.h"

struct tk_module {
	uint32_t id;         /* small and unique, so that each user can keep an array by it */
	char *path;          /* as the target sees it */
	struct tk_elf *elf;  /* NULL if it could not be read */
	bool is_from_memory; /* of a target, since its file is gone. Nothing keeps its inode in use. */
	struct tk_debug_search search;
	/* Set before it is shared: the runtime that it is or extends, and an enum tk_origin. */
	const struct tk_runtime *runtime;
	uint32_t origin;
	bool is_recognised;
	void *runtime_data; /* for that runtime to set before its first sample; freed with free() */
	/* When it was mapped in place of earlier contents of its inode; or 0. For its owner alone. */
	uint64_t replaced_ns;

	pthread_mutex_t holds_lock;
	size_t holds;
	_Atomic bool is_sampled;     /* so a pointer to it may be kept without a hold */
	_Atomic bool has_debug_file; /* or needs none; set by its symbolizer */

	char *_Atomic problem;

	pthread_mutex_t lock; /* for the rest */
	bool has_eh_frame, has_debug_frame, has_go;
	struct tk_cfi eh_frame;
	struct tk_cfi debug_frame;
	struct tk_go *go;
};

/* Takes elf, which may be NULL, and has one hold. What `search` points at must outlive the module.
 */
struct tk_module *tk_module_new(uint32_t id, const char *path, struct tk_elf *elf,
                                const struct tk_debug_search *search);
void tk_module_free(struct tk_module *module);

/* Whoever may yet read the file holds the module. The last release closes the file, so that the
 * target can unmount it or free its space; what was learnt from it stays. Both accept NULL. */
void tk_module_hold(struct tk_module *module);
void tk_module_release(struct tk_module *module);

/* For a caller without a hold. False, and no hold, if the file has been closed. */
bool tk_module_try_to_hold(struct tk_module *module);

/* The table that covers elf_addr, with its entry: .eh_frame, or else a .debug_frame here or in a
 * debug file. NULL if none does. */
const struct tk_cfi *tk_module_find_cfi(struct tk_module *module, uint64_t elf_addr,
                                        struct tk_fde *fde);

/* Empty if it has none. */
const struct tk_cfi *tk_module_eh_frame(struct tk_module *module);

/* NULL unless it is a Go program. */
const struct tk_go *tk_module_go(struct tk_module *module);

/* Keeps the first thing found wrong with the file as its `problem`, if err holds a message. */
void tk_module_note_problem(struct tk_module *module, const struct tk_error *err);

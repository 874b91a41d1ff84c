/* What the source of coroutines needs for each runtime that has them. One thread at a time. */
#pragma once

#include "source/source.h"

struct tk_coroutine_ops {
	const struct tk_runtime *runtime;
	const char *name;  /* of the made-up thread that they go under */
	size_t state_size; /* which starts zeroed, for each process */
	/* Looks for them, and returns their count. */
	size_t (*list)(void *state, const struct tk_process_vm *process_vm);
	/* A sample of one, with its state and its wait; or NULL if it is not parked. */
	struct tk_event *(*look_at)(void *state, struct tk_vms *vms,
	                            const struct tk_process_vm *process_vm, size_t index);
	void (*clear)(void *state); /* may be NULL */
};

extern const struct tk_coroutine_ops tk_asyncio_tasks;
extern const struct tk_coroutine_ops tk_goroutines;

/* asyncio's tasks that are suspended, each as its chain of awaits. One thread at a time. */
#pragma once

#include "runtime/python/objects.h"

/* Zeroed, it is ready for one process. */
struct tk_python_tasks {
	tk_mem_addrs list; /* a place in each, as they were last listed */
	uint64_t set_mem_addr;
	uint64_t next_search_ns;
	int64_t coroutine_offset; /* from such a place; 0 until it is known */
	struct tk_map kinds;      /* by type */
};

void tk_python_tasks_clear(struct tk_python_tasks *tasks);

void tk_python_list_tasks(struct tk_python_tasks *tasks, const struct tk_vm *vm,
                          const struct tk_remote *remote);

/* Copies one of the list, as copy_frames() does a thread. Empty unless it stays suspended. */
struct tk_span tk_python_copy_task(struct tk_python_tasks *tasks, size_t index, void *space,
                                   const struct tk_vm *vm, const struct tk_remote *remote);

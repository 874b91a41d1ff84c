/* The target's processes and threads, as side events in time order describe them. One thread at a
 * time. */
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "process/space.h"
#include "record/stacks/jit.h"
#include "runtime/runtime.h"

/* A runtime's state for one process, and the VM that it was opened for. */
struct tk_runtime_state {
	struct tk_vm vm;
	void *state;
};

/* How well the kernel's copies of stacks have served a process. */
struct tk_copy_counts {
	uint64_t all;
	uint64_t cut;
	uint64_t mended; /* cut too, but at a page that later copies will pass */
	bool is_reported;
};

struct tk_process {
	pid_t pid;
	uint64_t start_ns; /* of its current program */
	uint32_t execs;
	char name[TK_THREAD_NAME_SIZE];
	char title[128]; /* which overrules the name; or "" */
	struct tk_space space;
	uint32_t program_row;                     /* in the profile; 0 until it is sampled */
	const char *container;                    /* borrowed; may be NULL */
	const char *unit;                         /* likewise */
	TK_VEC(struct tk_runtime_state) runtimes; /* that its samples have had */
	struct tk_jit *jit;                       /* NULL until generated code is met */
	struct tk_ancestry ancestry;
	struct tk_copy_counts copies;
	size_t thread_count;
	size_t live_count;
};

/* A location of a stack, and the id of the stack that ends there. */
struct tk_path_step {
	uint32_t location;
	uint32_t stack;
};

/* What a snapshot gave, for the samples that refer to it. Labels can change during a wait. */
struct tk_kept_snapshot {
	uint64_t id;
	uint32_t stack;
	uint32_t labels;
	uint32_t wait_labels; /* the same, with those about its wait */
};

struct tk_task {
	pid_t tid;
	struct tk_process *process;
	uint32_t execs; /* the process's, when this thread was last known to live */
	uint64_t exit_ns;
	char name[TK_THREAD_NAME_SIZE];
	uint32_t runtime_name;   /* a string of the profile's, which overrules the name; or 0 */
	uint32_t thread_row;     /* in the profile; 0 until it is sampled under this name */
	uint64_t owner_mem_addr; /* the runtime's thread that it was last seen to carry, or 0 */
	uint32_t labels;
	uint32_t waker;    /* the stack that last woke it, */
	uint64_t woken_ns; /* and when; or 0 */
	TK_VEC(struct tk_kept_snapshot) kept;
	TK_VEC(struct tk_path_step) last_stack; /* root first */
};

/* Zeroed, it is empty. */
struct tk_tasks {
	struct tk_map processes;
	struct tk_map threads;
	uint64_t next_sweep_ns;
	bool are_long_gone; /* so /proc knows nothing of them */
};

/* A thread that has no name of its own goes by its process's title. */
static inline const char *tk_task_name(const struct tk_task *task)
{
	const struct tk_process *process = task->process;

	return *process->title && strcmp(task->name, process->name) == 0 ? process->title : task->name;
}

void tk_tasks_clear(struct tk_tasks *tasks);

/* Applies the event, and returns its thread: made up if it is unknown, or NULL when memory runs
 * out. Valid until the next call. The live profile must not be locked, here or in a clear. */
struct tk_task *tk_tasks_apply(struct tk_tasks *tasks, const struct tk_event *event);

/* One thread's share of a collapse: the distinct stacks in the blocks of text that it was given. */
#pragma once

#include <pthread.h>

#include "format/script_scan.h"
#include "standins/collapse_options.h"

/* A stack is a run of ids in `names`: its frames from the innermost, and then these two. */
enum {
	TK_STACK_THREAD,
	TK_STACK_EVENT,
	TK_STACK_TAIL
};

/* Zeroed but for the first two, it is ready. */
struct tk_collapse_worker {
	const struct tk_collapse_options *options;
	pthread_mutex_t *expand_lock;

	struct tk_script_scanner scanner;
	struct tk_blobs names;
	struct tk_blobs stacks; /* their values are weights */
	uint32_t first_event;
	uint32_t last_event;
	uint32_t last_thread;
	bool lacks_pid;
	struct tk_buffer text;
};

/* Its context is a worker. */
extern const struct tk_script_sink tk_collapse_sink;

void tk_collapse_worker_clear(struct tk_collapse_worker *worker);

/* Adds a stack's line, without its count. */
void tk_collapse_spell(const struct tk_collapse_worker *worker, const struct tk_blob *stack,
                       struct tk_buffer *line);

static inline uint32_t tk_collapse_tail(const struct tk_blob *stack, size_t which)
{
	return ((const uint32_t *)stack->bytes)[stack->len / sizeof(uint32_t) - TK_STACK_TAIL + which];
}

/* One thread's share of a collapse: the distinct stacks in the blocks of text that it was given. */
#pragma once

#include <pthread.h>

#include "format/script_scan.h"
#include "standins/collapse_options.h"
#include "standins/sorted_lines.h"

/* Zeroed but for the first two, it is ready. */
struct tk_collapse_worker {
	const struct tk_collapse_options *options;
	pthread_mutex_t *expand_lock;

	struct tk_script_scanner scanner;
	struct tk_blobs names;
	struct tk_trie stacks; /* of ids in `names`: an event, a thread, and frames from the root */
	struct tk_line_counts weights;
	tk_ids last_stack; /* its entries */
	uint32_t first_event;
	uint32_t last_event;
	uint32_t last_thread;
	bool lacks_pid;
	struct tk_buffer text;
	/* What names come to in lines: runs of the lines' names, each ended by 0. A name's value and
	 * link say where its runs start, for a frame in any other thread and in Java's. */
	tk_ids spellings;
};

/* Its context is a worker. */
extern const struct tk_script_sink tk_collapse_sink;

void tk_collapse_worker_clear(struct tk_collapse_worker *worker);

/* Adds the stacks of the events that `wants` takes to the lines. It is for once all has been
 * scanned. False when memory runs out. */
bool tk_collapse_add_lines(struct tk_collapse_worker *worker, struct tk_sorted_lines *lines,
                           bool (*wants)(void *context, const char *event), void *context);

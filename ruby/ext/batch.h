/* The samples that were taken through Ruby's public API, on their way to their sources' inboxes. A
 * hook on allocation may not ask Ruby for names, so samples wait here until a flush. A process has
 * one batch, for its main Ractor. Everything here needs the GVL. */
#pragma once

#include "source/inbox.h"
#include "stacks.h"

struct tk_rb_sample {
	struct tk_inbox *inbox;
	VALUE thread;
	uint64_t time_ns;
	uint64_t weight;
	uint32_t ticks;
	uint32_t stack;
	uint32_t class_name; /* an id in the stacks' texts, or 0 */
	enum tk_state state;
};

/* `threads` are those that are wanted, or nil for all. Samples in files whose paths start with
 * own_folder are left out. */
void tk_rb_batch_begin(VALUE threads, VALUE own_folder, bool is_rolling);
/* Forgets what was not flushed. False if memory ran out, so that samples are missing. */
bool tk_rb_batch_end(void);

/* Whether it has begun, and the caller is in its Ractor. */
bool tk_rb_batch_is_here(void);
struct tk_rb_stacks *tk_rb_batch_stacks(void);

/* False for a thread that was not asked for, and for one that is doing the batch's own work. */
bool tk_rb_batch_wants(VALUE thread);
/* Its id in the kernel, or 0 if that is not yet known. */
pid_t tk_rb_batch_tid(VALUE thread);
/* Adds a sample, or adds it to a like one that is waiting and was taken at since_ns or later. It
 * allocates no object. */
void tk_rb_batch_add(struct tk_rb_sample sample, uint64_t since_ns);
/* How many samples there have been, with like ones as one. */
uint64_t tk_rb_batch_count(void);
uint64_t tk_rb_batch_flushed_ns(void);

/* These call Ruby's methods, so other threads may run meanwhile, and may end the batch. */

/* Calls a method that takes no argument, and takes no samples of that call. */
VALUE tk_rb_batch_call(VALUE receiver, const char *method);
/* Sends what is waiting. It does nothing unless tk_rb_batch_is_here(). */
void tk_rb_batch_flush(void);
/* The same, if the calling thread's name is due to be sent. A marker has no name of its own for it.
 */
void tk_rb_batch_flush_for_name(void);

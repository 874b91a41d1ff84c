/* Copies the stack of a sleeping thread. It is never stopped or woken: its stack is still, so it is
 * read as it lies. One thread at a time. */
#pragma once

#include "runtime/vm_frames.h"
#include "source/source.h"

/* What is known of a thread's last copy. Zeroed, there has been none. */
struct tk_sleeper {
	struct tk_sleep_facts facts;
	pid_t inner_tid; /* 0 until it is needed */
	/* What its runtime knew of it then. */
	bool had_recipe;
	bool was_sought;
	uint64_t missed_ns; /* when it was missing from a list that may be older than its sleep, or 0 */
	struct tk_vm_status status;
	struct tk_recopy recopy;
	bool is_recopy; /* the next copy is only for better names, and gets no further one */
};

/* Zeroed but for the setup, it is ready. */
struct tk_sleeper_copier {
	struct tk_source_setup setup;
	struct tk_buffer scratch;
	bool kernel_stacks_are_hidden;
	bool has_warned;
};

/* Returns a sample for the caller to add, after the side events that it has added. NULL if the
 * thread woke first. */
struct tk_event *tk_sleeper_copy(struct tk_sleeper_copier *copier, struct tk_followed *thread,
                                 struct tk_sleeper *sleeper, struct tk_events *events);

/* For a thread that has not run since its last copy: whether a new one would show more. */
bool tk_sleeper_is_stale(const struct tk_sleeper_copier *copier, const struct tk_followed *thread,
                         struct tk_sleeper *sleeper);

/* Asks the thread's runtime, and then its system call, what it waits for and who holds that. True
 * if it is a lock that can name its owner. The holder may be NULL. */
bool tk_sleeper_explain(const struct tk_source_setup *setup, const struct tk_followed *thread,
                        const struct tk_sleep_facts *facts, struct tk_wait *wait,
                        struct tk_holder *wanted);

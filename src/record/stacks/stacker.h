/* The second stage: unwinds each sample and adds it to the profile, as addresses that are named
 * later. The stack's bytes go no further. One thread at a time. */
#pragma once

#include "record/queue.h"
#include "record/stacks/code_copies.h"
#include "record/stacks/heaps.h"
#include "record/stacks/known_waits.h"
#include "record/stacks/locator.h"
#include "record/stacks/tasks.h"
#include "unwind/unwind.h"

struct tk_stacker {
	struct tk_live_profile *live;
	uint64_t start_ns;
	const tk_pids *only_threads;     /* whose samples are kept; NULL or empty for all */
	const tk_mem_addrs *only_owners; /* likewise, of a runtime's threads */
	struct tk_opener jit_files;      /* set if the processes are long gone */
	struct tk_queue *queue;          /* that its events come from, if they are not */
	bool keeps_code;                 /* of the hottest generated functions */
	struct tk_tasks tasks;
	struct tk_code_copies code_copies;
	struct tk_unwinder unwinder;
	struct tk_merged merged;
	struct tk_buffer own_labels; /* that go with `merged`, as from add_labels() */
	struct tk_map cache;
	struct tk_locator locator;
	struct tk_known_waits known_waits;
	struct tk_heaps heaps;
	struct tk_map labels;          /* of a runtime's threads, by their addresses */
	TK_VEC(uint32_t) named_stacks; /* the profile's, by the id of a named frame */
};

/* For one that is zeroed but for the members up to `tasks`, and what a cache gave. False when
 * memory runs out. */
bool tk_stacker_init(struct tk_stacker *stacker);
void tk_stacker_clear(struct tk_stacker *stacker);

/* Events must come in time order. */
void tk_stacker_apply(struct tk_stacker *stacker, const struct tk_event *event);

/* Takes the names that have come late, from perf maps and jitdump files. */
void tk_stacker_finish(struct tk_stacker *stacker);

/* These are in stacker_frames.c. The first fills `merged`, and is false when memory runs out. The
 * second makes a stack of that, with the lock held, under a root location unless that is 0. */
bool tk_stacker_unwind(struct tk_stacker *stacker, struct tk_process *process,
                       const struct tk_event *event);
uint32_t tk_stacker_add_stack(struct tk_stacker *stacker, struct tk_task *task,
                              const struct tk_event *event, uint32_t root);
/* Between those two, for an allocation: ends the stack with the caller of the allocator. */
void tk_stacker_trim_allocator(struct tk_stacker *stacker, const struct tk_event *event);
/* After the first, for a snapshot that is the kernel's copy: sees to it that later ones are whole.
 */
void tk_stacker_review_copy(struct tk_stacker *stacker, struct tk_process *process,
                            const struct tk_event *event);
/* NULL when memory runs out. */
struct tk_jit *tk_stacker_jit_of(struct tk_stacker *stacker, struct tk_process *process);

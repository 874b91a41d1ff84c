/* Where the signal handler leaves its copies of stacks. It never waits: with no slot free, a sample
 * is lost. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/util.h"
#include "event/watch.h"
#include "process/procfs.h"
#include "runtime/runtime.h"
#include "source/signal/batches.h"
#include "source/signal/timers.h"

#define TK_SLOT_STACK_BYTES (TK_MIB - 4 * TK_KIB)

enum tk_slot_state {
	TK_SLOT_FREE,
	TK_SLOT_FILLING,
	TK_SLOT_FULL,
};

struct tk_slot {
	pid_t tid;
	uint32_t ticks;
	bool is_cut;
	char name[TK_THREAD_NAME_SIZE];
	uint64_t time_ns;
	uint64_t held_locks[TK_WATCHES_A_THREAD];
	struct tk_regs regs;
	struct tk_span managed;
	struct tk_span spans[2];
	uint8_t stack[TK_SLOT_STACK_BYTES];
};

struct tk_slots {
	struct tk_timers *timers;
	struct tk_batches *batches;
	const struct tk_watches *watches;
	atomic_int *states;
	uint8_t *bytes; /* of each slot, and after it room for its runtime's frames */
	size_t count;
	size_t slot_size; /* with that room */
	/* A runtime remembers things in its space for copying, so a handler takes the first that is
	 * free. */
	atomic_int *space_states;
	uint8_t *spaces;
	size_t space_count;
	size_t space_size;
	uint64_t first_stack_top_mem_addr;
	struct tk_recipe recipe;
	const struct tk_runtime *_Atomic runtime; /* of that recipe, which then no longer changes */
	bool runtime_lasts;                       /* for as long as they are published */
	atomic_uint_least64_t lost;
};

static inline struct tk_slot *tk_slot_at(const struct tk_slots *slots, size_t index)
{
	return (struct tk_slot *)(slots->bytes + index * slots->slot_size);
}

/* Installs the handler, which then stays: a signal can be on its way after its timer has gone. */
bool tk_slots_publish(struct tk_slots *slots, bool avoids_signal_stack, struct tk_error *err);
/* Returns once no handler uses them. */
void tk_slots_withdraw(void);
/* The same in a forked child, where none does. */
void tk_slots_forget(void);

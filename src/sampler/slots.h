/* Where the signal handler leaves its copies of stacks. It never waits: with no slot free, a sample
 * is lost. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/util.h"
#include "unwind/snapshot.h"

#define TK_SAMPLING_SIGNAL SIGPROF
#define TK_SLOT_STACK_BYTES (TK_MIB - 4 * TK_KIB)

enum tk_slot_state {
	TK_SLOT_FREE,
	TK_SLOT_FILLING,
	TK_SLOT_FULL,
};

struct tk_slot {
	atomic_int state;
	pid_t tid;
	uint32_t ticks;
	bool is_cut;
	uint64_t time_ns;
	struct tk_regs regs;
	size_t len;
	uint8_t stack[TK_SLOT_STACK_BYTES];
};

struct tk_slots {
	struct tk_slot *at;
	size_t count;
	int memory_fd; /* /proc/self/mem, which unlike memcpy() stops where the stack ends */
	pid_t pid;
	uint64_t first_stack_top_mem_addr;
	atomic_uint_least64_t lost;
};

/* Installs the handler, which then stays: a signal can be on its way after its timer has gone. */
bool tk_slots_publish(struct tk_slots *slots, struct tk_error *err);
/* Returns once no handler uses them. */
void tk_slots_withdraw(void);
/* The same in a forked child, where none does. */
void tk_slots_forget(void);

/* A thread in a ptrace stop. Only the thread that traces it may call these. */
#pragma once

#include <sys/types.h>

#include "unwind/snapshot.h"

struct tk_tracee {
	struct tk_regs regs;
	bool is_32_bit;
	uint64_t thread_pointer;
	bool was_asleep;     /* the stop broke into a system call that was waiting */
	bool may_have_slept; /* it is on its way out of one that often does */
};

/* Reads the registers. A system call that the stop made fail with EINTR is set to start again,
 * unless a signal handler runs first. */
bool tk_tracee_inspect(pid_t tid, struct tk_tracee *tracee);

/* In an exec stop: makes the thread repeat the exec as soon as it is let go. */
bool tk_tracee_repeat_exec(pid_t tid);

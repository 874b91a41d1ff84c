/* A thread in a ptrace stop. Only the thread that traces it may call these, but for the last two.
 */
#pragma once

#include <sys/types.h>

#include "unwind/snapshot.h"

/* A system call that has just returned. */
struct tk_system_call {
	uint64_t number;
	uint64_t arguments[6];
	uint64_t done; /* its result; 0 if it failed, or there was no call */
};

struct tk_tracee {
	struct tk_regs regs;
	bool is_32_bit;
	uint64_t thread_pointer;
	struct tk_system_call call;
};

/* Reads the registers. A system call that the stop made fail with EINTR is set to start again,
 * unless a signal handler runs first. One that was being continued is ended, with all that it has
 * done as its result. `signal` is the one that it has stopped for, or 0. */
bool tk_tracee_inspect(pid_t tid, int signal, struct tk_tracee *tracee);

/* In an exec stop: makes the thread repeat the exec as soon as it is let go. */
bool tk_tracee_repeat_exec(pid_t tid);

/* Where that many bytes can lie on the thread's stack, below all that is in use. */
uint64_t tk_tracee_data_address(const struct tk_tracee *tracee, size_t size);

/* Has the thread make this call as soon as it is let go, and then return from its own call with the
 * sum of both results. It needs no tracer for that, so it is safe even if takibi is killed: a few
 * instructions in the unused end of the vDSO do it. `data` is written to the stack, of which
 * nothing under floor_mem_addr is touched. On failure the thread's own call returns as it was. */
bool tk_tracee_continue_call(pid_t tid, const struct tk_tracee *tracee,
                             const struct tk_system_call *call, struct tk_span data,
                             uint64_t floor_mem_addr);

/* For a thread that sleeps in such a call: gives the pc and the sp of its own. Any thread. */
void tk_tracee_see_through_call(pid_t tid, struct tk_regs *regs);

/* Whether a signal is due that has a handler. That would have ended its call without us, and the
 * program may rely on it. */
bool tk_tracee_has_own_interruption(pid_t tid, int signal);

/* Each CPU's way to do the above. */
struct tk_tracee_arch {
	bool (*inspect)(pid_t tid, int signal, struct tk_tracee *tracee);
	bool (*repeat_exec)(pid_t tid);
	bool (*continue_call)(pid_t tid, const struct tk_tracee *tracee,
	                      const struct tk_system_call *call, struct tk_span data,
	                      uint64_t floor_mem_addr);
	void (*see_through_call)(pid_t tid, struct tk_regs *regs);
};

extern const struct tk_tracee_arch tk_tracee_x86_64, tk_tracee_aarch64;

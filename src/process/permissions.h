/* Why the kernel said no, and the least that would change its mind. `record` and `doctor` both get
 * their words here. Any thread. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "process/procfs.h"

/* All that an explanation depends on. */
struct tk_circumstances {
	char program[256]; /* our own path */
	uid_t uid;
	uint64_t capabilities;
	uint64_t obtainable; /* the bounding set */
	bool has_filter;     /* of seccomp */
	long paranoid;
	long yama; /* 0 without it */

	pid_t pid; /* the target, or 0 */
	uid_t target_uid;
	bool is_protected; /* it is not dumpable, as after running a setuid program */
	bool is_descendant;
	pid_t tracer;
	char tracer_name[TK_THREAD_NAME_SIZE];
};

/* pid may be 0. */
struct tk_circumstances tk_circumstances_of(pid_t pid);

static inline bool tk_has_capability(const struct tk_circumstances *here, int capability)
{
	return here->capabilities >> capability & 1;
}

/* Whether we may read the thread's memory and registers, and with `stop`, attach to it too. It does
 * neither. err->code is ESRCH if the thread is gone. */
bool tk_may_trace(pid_t tid, bool stop, struct tk_error *err);

/* For a user other than root: gives up CAP_SYS_ADMIN for good, if CAP_BPF and CAP_PERFMON are
 * enough to sample on this kernel. Call it while there is only one thread. */
void tk_drop_needless_admin(void);

/* These fill err. `code` is the errno of the call that failed. */
void tk_explain_perf_refusal(struct tk_error *err, int code, bool is_hardware,
                             struct tk_circumstances here);
void tk_explain_trace_refusal(struct tk_error *err, struct tk_circumstances here);
void tk_explain_ring_refusal(struct tk_error *err, int code);
void tk_explain_filter(struct tk_error *err, const char *call, const char *capability);
/* False, with err filled, if BPF programs cannot be loaded for want of rights. */
bool tk_check_bpf_rights(struct tk_circumstances here, bool call_is_refused, struct tk_error *err);

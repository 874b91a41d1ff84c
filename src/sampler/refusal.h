/* Why the kernel said no, and the command that changes its mind. Any thread. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

bool tk_has_capability(int capability);

/* These fill err for a call that failed with `code`. tid is 0 for ourselves, and -1 for a CPU. */
void tk_explain_perf_refusal(struct tk_error *err, int code, const struct perf_event_attr *attr,
                             pid_t tid);
void tk_explain_ring_refusal(struct tk_error *err, int code);

/* The kernel's tracepoints, named as by perf: SYSTEM:EVENT. Any thread. */
#pragma once

#include "base/error.h"
#include "base/table.h"

/* The config of its perf event. */
bool tk_tracepoint_find(const char *name, uint64_t *id, struct tk_error *err);

/* Adds the names of all, in the order of the alphabet. */
bool tk_tracepoints_list(struct tk_strings *names, struct tk_error *err);

/* Control groups, of version 1 or 2, as folders under /sys/fs/cgroup. Any thread. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "process/procfs.h"

struct tk_cgroup {
	char folder[PATH_MAX];
};

/* From its folder, or from its path as /proc/PID/cgroup gives it. */
bool tk_cgroup_find(struct tk_cgroup *cgroup, const char *path, struct tk_error *err);

/* The outermost cgroup around pid whose own name holds `word`. False if there is none. */
bool tk_cgroup_around(struct tk_cgroup *cgroup, pid_t pid, const char *word);

/* Adds the processes in it and in all below it. False if it is gone. */
bool tk_cgroup_processes(const struct tk_cgroup *cgroup, tk_pids *pids);

/* Opens the cpu.stat of the innermost cgroup around pid that has a CPU quota. -1 if there is none.
 */
int tk_cgroup_open_limited(pid_t pid);
/* From that file: for how long it has been throttled, summed over the CPUs. */
uint64_t tk_cgroup_throttled_ns(int stat_fd);

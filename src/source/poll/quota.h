/* Tells a wait for a cgroup's CPU quota from a wait for a busy CPU. The scheduler counts both as
 * runnable, but the cgroup also counts the time for which it was throttled. One thread at a time.
 */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* Zeroed, it is empty. */
struct tk_quotas {
	struct tk_map by_pid;
};

/* For one thread. Zeroed, it is ready. */
struct tk_quota_account {
	uint64_t throttled_ns; /* its cgroup's count plus 1, when it last ran; or 0 */
	uint64_t unclaimed_ns;
};

void tk_quotas_clear(struct tk_quotas *quotas);
/* For a process that has ended, or may have moved. */
void tk_quotas_forget(struct tk_quotas *quotas, pid_t pid);

/* For each poll that finds that the thread has run. A sleeper is not throttled. */
void tk_quota_check(struct tk_quotas *quotas, pid_t pid, struct tk_quota_account *account,
                    uint64_t polled_ns);

/* Whether the quota explains most of a wait for a CPU that has just ended. */
bool tk_quota_claim(struct tk_quota_account *account, uint64_t waited_ns);

#include "source/poll/quota.h"

#include "base/clock.h"
#include "base/util.h"
#include "process/cgroup.h"
#include "process/thread.h"

/* A limit can be set, and a process moved, at any time. */
#define SEARCH_INTERVAL_NS (2 * TK_SECOND)
/* Reading a few files for each of a build's short processes would cost more than polling them. */
#define FIRST_SEARCH_NS (20 * TK_MS)

struct quota {
	int stat_fd; /* -1 if it has no limit */
	uint64_t search_ns;
	uint64_t read_ns;
	uint64_t throttled_ns;
};

static void free_quota(struct quota *quota)
{
	if (quota)
		tk_close(&quota->stat_fd);
	free(quota);
}

void tk_quotas_clear(struct tk_quotas *quotas)
{
	for (size_t i = 0; i < quotas->by_pid.cap; i++)
		free_quota(tk_map_pointer(quotas->by_pid.slots[i].value));
	tk_map_clear(&quotas->by_pid);
}

void tk_quotas_forget(struct tk_quotas *quotas, pid_t pid)
{
	free_quota(tk_map_get_pointer(&quotas->by_pid, (uint64_t)pid));
	tk_map_remove(&quotas->by_pid, (uint64_t)pid);
}

/* NULL if the process has no limit. */
static const struct quota *read_quota(struct tk_quotas *quotas, pid_t pid, uint64_t polled_ns)
{
	struct quota *quota = tk_map_get_pointer(&quotas->by_pid, (uint64_t)pid);

	if (!quota && (quota = malloc(sizeof(*quota)))) {
		*quota = (struct quota){ -1, polled_ns + FIRST_SEARCH_NS };
		if (!tk_map_put_pointer(&quotas->by_pid, (uint64_t)pid, quota))
			free(tk_move(quota));
	}
	if (quota && quota->stat_fd < 0 && polled_ns >= quota->search_ns) {
		quota->stat_fd = tk_cgroup_open_limited(pid);
		quota->search_ns = polled_ns + SEARCH_INTERVAL_NS;
	}
	if (!quota || quota->stat_fd < 0)
		return NULL;
	if (quota->read_ns != polled_ns)
		quota->throttled_ns = tk_cgroup_throttled_ns(quota->stat_fd);
	quota->read_ns = polled_ns;
	return quota;
}

void tk_quota_check(struct tk_quotas *quotas, pid_t pid, struct tk_quota_account *account,
                    uint64_t polled_ns)
{
	const struct quota *quota = read_quota(quotas, pid, polled_ns);

	if (!quota)
		return;
	if (account->throttled_ns && quota->throttled_ns >= account->throttled_ns)
		account->unclaimed_ns = quota->throttled_ns + 1 - account->throttled_ns;
	account->throttled_ns = quota->throttled_ns + 1;
}

bool tk_quota_claim(struct tk_quota_account *account, uint64_t waited_ns)
{
	bool is_throttled = account->unclaimed_ns > waited_ns / 2;

	account->unclaimed_ns =
		is_throttled ? account->unclaimed_ns - TK_MIN(account->unclaimed_ns, waited_ns) : 0;
	return is_throttled;
}

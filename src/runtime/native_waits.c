/* What the functions of native libraries and of well-known programs wait for. */
#include <fnmatch.h>

#include "base/text.h"
#include "runtime/reasons.h"
#include "runtime/runtime.h"

static const struct tk_wait_rule rules[] = {
	/* glibc and musl, whose inner functions show where there are symbols. */
	{ "*pthread_mutex_*lock*", TK_REASON_LOCK, TK_WAIT_ON_MUTEX, .overrules = true },
	{ "*pthread_rwlock_*lock*", TK_REASON_LOCK, TK_WAIT_ON_RWLOCK },
	{ "*pthread_*join*", TK_REASON_CHILD, "thread" },
	/* In musl these sleep at the same values as a mutex does. */
	{ "*pthread_cond_*wait*", TK_REASON_IDLE, "" },
	{ "sem_*wait", TK_REASON_IDLE, "" },
	{ "*lll_lock_wait_private", TK_REASON_LOCK, "lock inside libc" },
	{ "absl::*Mutex::*LockSlow*", TK_REASON_LOCK, "absl::Mutex" },
	/* Rust, in either way of mangling. */
	{ "*std::sys::*Mutex*::lock_contended", TK_REASON_LOCK, "std::sync::Mutex" },
	{ "*std::sys::*RwLock*::*_contended", TK_REASON_LOCK, "std::sync::RwLock" },
	{ "*parking_lot::raw_mutex::*::lock_slow*", TK_REASON_LOCK, "parking_lot::Mutex" },
	{ "*parking_lot::raw_rwlock::*::lock_*_slow*", TK_REASON_LOCK, "parking_lot::RwLock" },
	/* PostgreSQL, which exports these. */
	{ "ProcSleep", TK_REASON_LOCK, "PostgreSQL lock" },
	{ "LockAcquire*", TK_REASON_LOCK, "PostgreSQL lock" },
	{ "XactLockTableWait", TK_REASON_LOCK, "PostgreSQL row lock" },
	{ "LockTuple", TK_REASON_LOCK, "PostgreSQL row lock" },
	{ "LWLockAcquire*", TK_REASON_LOCK, "PostgreSQL LWLock" },
	{ "LWLockWaitForVar", TK_REASON_LOCK, "PostgreSQL LWLock" },
	{ "perform_spin_delay", TK_REASON_LOCK, "PostgreSQL spinlock" },
	{ "secure_write", TK_REASON_NETWORK, "client" },
	{ "SyncRepWaitForLSN", TK_REASON_NETWORK, "standby" },
	{ "pg_sleep", TK_REASON_SLEEP },
	{ 0 },
};

static const struct tk_wait_rule *find_in(const struct tk_wait_rule *rule, const char *function,
                                          const char *file)
{
	for (; rule && rule->pattern; rule++) {
		if ((*rule->pattern == '*' || *rule->pattern == *function) &&
		    fnmatch(rule->pattern, function, 0) == 0 &&
		    (!rule->file || fnmatch(rule->file, file, 0) == 0))
			return rule;
	}
	return NULL;
}

const struct tk_wait_rule *tk_wait_rule_for(const struct tk_profile *profile, uint32_t function)
{
	const char *name = tk_profile_function_name(profile, function);
	const char *file = tk_profile_function_path(profile, function);
	const struct tk_wait_rule *rule = find_in(rules, name, file);

	for (size_t i = 0; !rule && tk_runtimes[i]; i++)
		rule = find_in(tk_runtimes[i]->wait_rules, name, file);
	return rule;
}

bool tk_only_waits_or_wakes(const char *function)
{
	/* clang-format off */
	static const char *const prefixes[] = {
		/* PostgreSQL. */
		"SetLatch", "WaitLatch", "WaitEventSetWait", "PGSemaphore", "LWLock", "ProcWakeup",
		"ProcLockWakeup", "LockRelease", "ProcReleaseLocks", "ResourceOwnerRelease",
	};
	/* clang-format on */

	for (size_t i = 0; i < TK_COUNT(prefixes); i++) {
		if (tk_starts_with(function, prefixes[i]))
			return true;
	}
	return false;
}

/* Reasons for waiting, from frames. To the kernel a contended lock, an empty queue and a join are
 * all a futex, and PostgreSQL waits for a row as it does for a client. Only names tell them apart,
 * and those come after capture. So this runs on a whole profile, whenever a recording is read or
 * finished. A second run changes nothing. One thread per profile. */
#pragma once

#include "profile/waits.h"

/* About a function that is on a stack only while that waits. Of several, the outermost counts: a
 * join waits on a condition, which waits on a futex. */
struct tk_wait_rule {    /* NOLINT(clang-analyzer-optin.performance.Padding): as a rule reads */
	const char *pattern; /* as for fnmatch(); NULL ends a list */
	enum tk_reason reason;
	const char *on;      /* NULL keeps what capture found, if that had the same reason */
	bool overrules;      /* it counts whatever its callers say */
	bool runs_own_block; /* so it counts only if it has called no function of its own kind */
	const char *file;    /* a pattern for its source file, or NULL for any */
};

/* Gives each waiting sample its final labels, and drops the holders of what turned out to be no
 * such lock. */
void tk_profile_explain_waits(struct tk_profile *profile);

/* The rule about that function, or NULL. */
const struct tk_wait_rule *tk_wait_rule_for(const struct tk_profile *profile, uint32_t function);

/* Whether the name is of a program's own way to wait or to wake. Such a function is no answer to
 * where it waits. */
bool tk_only_waits_or_wakes(const char *function);

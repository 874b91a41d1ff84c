/* Looks up the user and the root of each process that is sampled, for profile/rights.h. One thread
 * at a time. */
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "process/root.h"
#include "profile/rights.h"

/* Zeroed, it is empty. */
struct tk_owners {
	struct tk_rights rights;
	struct tk_root first;    /* closed; only to compare others with */
	struct tk_map looked_ns; /* by pid */
	bool has_missed;         /* a process was gone before its look */
};

void tk_owners_clear(struct tk_owners *owners);

/* Events must come in time order. */
void tk_owners_observe(struct tk_owners *owners, const struct tk_event *event);

/* `is_family` says that all the processes descend from ones that were asked for by name. */
struct tk_rights tk_owners_rights(const struct tk_owners *owners, bool is_family);

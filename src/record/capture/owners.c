#include "record/capture/owners.h"

#include "base/clock.h"

/* A server gives up its rights after it has started. */
#define LOOK_INTERVAL_NS TK_SECOND

void tk_owners_clear(struct tk_owners *owners)
{
	tk_map_clear(&owners->looked_ns);
}

static bool look(struct tk_owners *owners, pid_t tid)
{
	struct tk_root root;

	if (!tk_root_open(&root, tid))
		return false;
	tk_root_close(&root);
	struct tk_rights seen = { TK_USERS_ONE, root.uid, root.gid, owners->rights.roots };
	if (!owners->rights.users) {
		seen.roots = tk_root_is_ours(&root) ? TK_ROOTS_RECORDERS : TK_ROOTS_ONE_OTHER;
		owners->first = root;
		owners->rights = seen;
	}
	if (!tk_root_same_files(&root, &owners->first))
		seen.roots = TK_ROOTS_SEVERAL;
	owners->rights = tk_rights_meet(owners->rights, seen);
	return true;
}

void tk_owners_observe(struct tk_owners *owners, const struct tk_event *event)
{
	uint64_t pid = (uint64_t)event->pid;

	if (event->type == TK_EVENT_EXEC || (event->type == TK_EVENT_EXIT && event->tid == event->pid))
		tk_map_remove(&owners->looked_ns, pid);
	/* With several roots there is no more to take away. */
	if (event->type != TK_EVENT_SAMPLE ||
	    !(event->sample.snapshot.regs.known || event->sample.named) ||
	    owners->rights.roots == TK_ROOTS_SEVERAL)
		return;
	uint64_t looked_ns = tk_map_get(&owners->looked_ns, pid);
	if (looked_ns && event->time_ns < looked_ns + LOOK_INTERVAL_NS)
		return;
	owners->has_missed |= !look(owners, event->tid) && !look(owners, event->pid) && !looked_ns;
	tk_map_put(&owners->looked_ns, pid, event->time_ns);
}

/* Only root's children can become another user. */
struct tk_rights tk_owners_rights(const struct tk_owners *owners, bool is_family)
{
	struct tk_rights rights = owners->rights;

	if (owners->has_missed && !(is_family && (rights.uid || geteuid())))
		rights.users = TK_USERS_SEVERAL;
	return rights;
}

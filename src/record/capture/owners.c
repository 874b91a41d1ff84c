#include "record/capture/owners.h"

#include "base/clock.h"

/* A server gives up its rights after it has started. */
#define LOOK_INTERVAL_NS TK_SECOND

void tk_witness_clear(struct tk_witness *witness)
{
	tk_map_clear(&witness->looked_ns);
}

static bool look(struct tk_witness *witness, pid_t tid)
{
	struct tk_root root;

	if (!tk_root_open(&root, tid))
		return false;
	tk_root_close(&root);
	struct tk_rights seen = { TK_USERS_ONE, root.uid, root.gid, witness->rights.roots };
	if (!witness->rights.users) {
		seen.roots = tk_root_is_ours(&root) ? TK_ROOTS_RECORDERS : TK_ROOTS_ONE_OTHER;
		witness->first = root;
		witness->rights = seen;
	}
	if (!tk_root_same_files(&root, &witness->first))
		seen.roots = TK_ROOTS_SEVERAL;
	witness->rights = tk_rights_meet(witness->rights, seen);
	return true;
}

void tk_witness_observe(struct tk_witness *witness, const struct tk_event *event)
{
	uint64_t pid = (uint64_t)event->pid;

	if (event->type == TK_EVENT_EXEC || (event->type == TK_EVENT_EXIT && event->tid == event->pid))
		tk_map_remove(&witness->looked_ns, pid);
	/* With several roots there is no more to take away. */
	if (event->type != TK_EVENT_SAMPLE || !event->sample.snapshot.regs.known ||
	    witness->rights.roots == TK_ROOTS_SEVERAL)
		return;
	uint64_t looked_ns = tk_map_get(&witness->looked_ns, pid);
	if (looked_ns && event->time_ns < looked_ns + LOOK_INTERVAL_NS)
		return;
	witness->has_missed |= !look(witness, event->tid) && !look(witness, event->pid) && !looked_ns;
	tk_map_put(&witness->looked_ns, pid, event->time_ns);
}

/* Only root's children can become another user. */
struct tk_rights tk_witness_rights(const struct tk_witness *witness, bool is_family)
{
	struct tk_rights rights = witness->rights;

	if (witness->has_missed && !(is_family && (rights.uid || geteuid())))
		rights.users = TK_USERS_SEVERAL;
	return rights;
}

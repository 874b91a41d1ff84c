#include "runtime/jit/ancestry.h"

#include "base/util.h"
#include "process/thread.h"

void tk_ancestry_clear(struct tk_ancestry *ancestry)
{
	free(ancestry->dump_path);
	free(ancestry->inherited_dump_path);
	*ancestry = (struct tk_ancestry){ 0 };
}

void tk_ancestry_extend(struct tk_ancestry *child, const struct tk_ancestry *parent,
                        pid_t parent_pid, uint64_t parent_start_ns, uint64_t fork_ns)
{
	const char *path = parent->dump_path ?: parent->inherited_dump_path;

	child->pids[0] = parent_pid;
	child->count = TK_MIN(parent->count + 1, TK_MOST_ANCESTORS);
	memcpy(&child->pids[1], parent->pids, (child->count - 1) * sizeof(*child->pids));
	child->start_ns = parent->count ? parent->start_ns : parent_start_ns;
	child->fork_ns = fork_ns;
	child->inherited_dump_path = path ? strdup(path) : NULL;
}

/* An exec gives the code and the stack new addresses. */
void tk_ancestry_complete(struct tk_ancestry *ancestry, pid_t pid)
{
	struct tk_proc_status status;
	struct tk_stat own;
	struct tk_stat other;

	if (!tk_read_process_stat(pid, &own) || !own.program)
		return;
	while (ancestry->count < TK_MOST_ANCESTORS &&
	       tk_proc_status(ancestry->count ? ancestry->pids[ancestry->count - 1] : pid, &status) &&
	       tk_read_process_stat(status.parent, &other) && other.program == own.program)
		ancestry->pids[ancestry->count++] = status.parent;
}

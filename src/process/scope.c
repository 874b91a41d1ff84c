#include "process/scope.h"

#include "base/util.h"

bool tk_is_own_thread(pid_t tid)
{
	char name[TK_THREAD_NAME_SIZE];

	tk_proc_thread_name(tid, name);
	return strcmp(name, TK_OWN_THREAD_NAME) == 0;
}

void tk_scope_clear(struct tk_scope *scope)
{
	tk_vec_clear(&scope->pids);
}

bool tk_scope_set_container(struct tk_scope *scope, const char *name_or_id,
                            const struct tk_container *container, struct tk_error *err)
{
	scope->container = name_or_id;
	scope->kind = tk_cgroup_around(&scope->cgroup, container->init, container->id)
	                  ? TK_SCOPE_CGROUP
	                  : TK_SCOPE_PROCESSES;
	return tk_vec_push(&scope->pids, container->init) || tk_fail_memory(err);
}

static void remove_pid(tk_pids *pids, pid_t pid)
{
	size_t kept = 0;

	for (size_t i = 0; i < pids->len; i++) {
		if (pids->at[i] != pid)
			pids->at[kept++] = pids->at[i];
	}
	pids->len = kept;
}

void tk_scope_list(const struct tk_scope *scope, tk_pids *pids)
{
	if (scope->kind == TK_SCOPE_SELF) {
		(void)tk_vec_push(pids, getpid());
		return;
	}
	if (scope->kind == TK_SCOPE_ALL) {
		tk_proc_all(pids);
	} else if (scope->kind == TK_SCOPE_CGROUP) {
		tk_cgroup_processes(&scope->cgroup, pids);
	} else {
		for (size_t i = 0; i < scope->pids.len; i++)
			(void)tk_vec_push(pids, scope->pids.at[i]);
		tk_proc_add_descendants(pids);
	}
	remove_pid(pids, getpid());
}

bool tk_scope_has_ended(const struct tk_scope *scope)
{
	for (size_t i = 0; i < scope->pids.len; i++) {
		if (!tk_proc_has_exited(scope->pids.at[i]))
			return false;
	}
	return scope->pids.len ||
	       (scope->kind == TK_SCOPE_CGROUP && access(scope->cgroup.folder, F_OK) != 0);
}

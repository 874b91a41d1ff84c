/* Which processes are meant. Each scope takes in all that its processes go on to create. One thread
 * at a time. */
#pragma once

#include "process/cgroup.h"
#include "process/container.h"

enum tk_scope_kind {
	TK_SCOPE_NONE,
	TK_SCOPE_LAUNCH,    /* pids holds a child of ours that has yet to exec */
	TK_SCOPE_PROCESSES, /* pids, and their descendants */
	TK_SCOPE_CGROUP,
	TK_SCOPE_ALL,  /* that our PID namespace can see, but for ourselves */
	TK_SCOPE_SELF, /* pids holds our own; its children are left out */
};

/* In TK_SCOPE_SELF, threads of this name are the recorder's, and are not followed. */
#define TK_OWN_THREAD_NAME "takibi-recorder"
bool tk_is_own_thread(pid_t tid);

/* Zeroed, it is empty. */
struct tk_scope {
	enum tk_scope_kind kind;
	tk_pids pids;
	struct tk_cgroup cgroup;
	const char *container; /* borrowed; the label of all in it, or NULL */
};

void tk_scope_clear(struct tk_scope *scope);

/* Makes it the container's cgroup or, if it has none of its own, its first process. */
bool tk_scope_set_container(struct tk_scope *scope, const char *name_or_id,
                            const struct tk_container *container, struct tk_error *err);

/* Adds the processes that are in it now, its own pids first. */
void tk_scope_list(const struct tk_scope *scope, tk_pids *pids);

/* Whether all its own pids have exited, or its container has, or its cgroup is gone. */
bool tk_scope_has_ended(const struct tk_scope *scope);

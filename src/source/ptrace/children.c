#include "source/ptrace/children.h"

#include <signal.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/util.h"

/* A thread counts as forking until this much time has passed with no sign of it, and it has run for
 * this long. */
#define FORKING_NS (50 * TK_MS)
#define FORKING_RUN_NS (2 * TK_MS)

static bool could_interrupt_others(const struct tk_stat *stat)
{
	return stat->threads > 1 && !(stat->caught_signals >> (SIGCHLD - 1) & 1);
}

static void look(struct tk_children *children, const struct tk_followed *thread)
{
	tk_auto(tk_buffer_clear) struct tk_buffer list = { 0 };
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "children");

	if (fd < 0 || !tk_buffer_add_fd(&list, fd))
		return;
	char *rest = (char *)tk_buffer_string(&list);
	uint64_t print = tk_hash_bytes(rest, list.len);
	bool is_forking = print != children->print && children->print;

	children->print = print;
	for (pid_t child; !is_forking && (child = (pid_t)strtol(rest, &rest, 10));) {
		struct tk_stat stat;

		is_forking = tk_read_process_stat(child, &stat) && strchr("RD", stat.state);
	}
	if (!is_forking)
		return;
	children->forking_ns = tk_now_ns();
	children->forking_run_ns = thread->sched.run_ns;
}

/* A thread that waits for each of its children has none whenever it is found running. */
void tk_children_watch(struct tk_children *children, const struct tk_followed *thread)
{
	if (thread->stat.children_minor_faults != children->reaped_faults) {
		children->reaped_faults = thread->stat.children_minor_faults;
		children->reaped_ns = thread->checked_ns;
	}
	if (thread->gained.slices && could_interrupt_others(&thread->stat) &&
	    thread->checked_ns - children->reaped_ns < TK_SECOND)
		look(children, thread);
}

bool tk_children_might_exit(struct tk_children *children, const struct tk_followed *thread,
                            const struct tk_stat *stat)
{
	if (!could_interrupt_others(stat))
		return false;
	look(children, thread);
	return children->forking_ns &&
	       (tk_now_ns() - children->forking_ns < FORKING_NS ||
	        thread->sched.run_ns - children->forking_run_ns < FORKING_RUN_NS);
}

#include "record/capture/attach.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "process/permissions.h"

#define REVIEW_INTERVAL_NS (50 * TK_MS)
#define MAX_ROUNDS 16
#define MOST_IDS_TO_TRY 1000
#define MAX_WARNINGS 3

void tk_attach_clear(struct tk_attach *attach)
{
	tk_close(&attach->last_id_fd);
	tk_map_clear(&attach->refused);
}

/* The events are dated back to before the process was followed, so that real ones overrule them. */
static bool read_mappings(struct tk_dispatch *dispatch, pid_t pid, uint64_t time_ns,
                          struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };
	tk_auto(tk_vec_clear) tk_regions regions = { 0 };

	/* Only snapshots need them. */
	if (!dispatch->takes_snapshots) {
		tk_events_add(&dispatch->pending, tk_event_new(TK_EVENT_FOUND, pid, pid, time_ns, 0));
		return true;
	}
	if (!tk_proc_read_maps(pid, &maps) && errno == EACCES) {
		tk_explain_trace_refusal(err, tk_circumstances_of(pid));
		return false;
	}
	if (!*tk_buffer_string(&maps))
		return true;
	tk_events_add(&dispatch->pending, tk_event_new(TK_EVENT_FOUND, pid, pid, time_ns, 0));
	tk_regions_parse((char *)maps.data, &regions);
	for (size_t i = 0; i < regions.len; i++)
		tk_events_add(&dispatch->pending, tk_event_new_map(pid, pid, time_ns, &regions.at[i]));
	return true;
}

static bool follow_new_threads(struct tk_dispatch *dispatch, pid_t pid, uint64_t *time_ns,
                               bool *found, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };

	/* Those that a followed thread created are followed already, and their forks tell us which. */
	tk_proc_threads(pid, &tids);
	*time_ns = tk_now_ns();
	tk_dispatch_pass_on(dispatch, *time_ns);
	*found = false;
	for (size_t i = 0; i < tids.len; i++) {
		char name[TK_THREAD_NAME_SIZE];
		pid_t tid = tids.at[i];

		if (tk_dispatch_follows(dispatch, tid))
			continue;
		if (!tk_sources_follow(&dispatch->sources, pid, tid, err)) {
			if (err->code == ESRCH)
				continue;
			return false;
		}
		*found = true;
		tk_dispatch_note_thread(dispatch, pid, tid);
		tk_proc_thread_name(tid, name);
		tk_events_add(&dispatch->pending,
		              tk_event_new_named(TK_EVENT_NAME, pid, tid, *time_ns, name));
	}
	return true;
}

static bool adopt(struct tk_dispatch *dispatch, pid_t pid, struct tk_error *err)
{
	uint64_t time_ns;
	bool found;

	if (!follow_new_threads(dispatch, pid, &time_ns, &found, err) ||
	    !read_mappings(dispatch, pid, time_ns, err))
		return false;
	for (int round = 0; found && round < MAX_ROUNDS; round++) {
		if (!follow_new_threads(dispatch, pid, &time_ns, &found, err))
			return false;
	}
	return true;
}

static uint64_t birth_of(pid_t pid)
{
	struct tk_stat stat = { 0 };

	tk_read_process_stat(pid, &stat);
	return stat.start_boot_ns + 1;
}

/* False, with err filled, only the first time that a process is refused. */
static bool try_to_adopt(struct tk_attach *attach, pid_t pid, struct tk_error *err)
{
	uint64_t refused = tk_map_get(&attach->refused, (uint64_t)pid);

	if ((refused && refused == birth_of(pid)) || adopt(attach->dispatch, pid, err))
		return true;
	tk_map_put(&attach->refused, (uint64_t)pid, birth_of(pid));
	if (++attach->refusals <= MAX_WARNINGS) {
		struct tk_error warning = *err;
		char name[TK_THREAD_NAME_SIZE];

		tk_proc_thread_name(pid, name);
		tk_error_wrap(&warning,
		              attach->refusals < MAX_WARNINGS ? "left %s alone"
		                                              : "left %s alone, and perhaps others",
		              name);
		tk_events_add(&attach->dispatch->pending, tk_event_new_warning(warning.message));
	}
	return false;
}

/* The last id that our PID namespace has handed out, or 0 where /proc is an imitation. */
static pid_t read_last_id(const struct tk_attach *attach)
{
	char text[128];
	const char *last =
		tk_reread(attach->last_id_fd, text, sizeof(text)) ? strrchr(text, ' ') : NULL;

	return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool tk_attach_begin(struct tk_attach *attach, struct tk_error *err)
{
	struct tk_dispatch *dispatch = attach->dispatch;
	const struct tk_scope *scope = dispatch->scope;
	tk_auto(tk_vec_clear) tk_pids members = { 0 };
	bool ok = true;

	attach->last_id_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	attach->id_before = attach->last_id = read_last_id(attach);
	if (scope->kind == TK_SCOPE_LAUNCH) {
		dispatch->awaiting_exec = scope->pids.at[0];
		tk_dispatch_note_thread(dispatch, dispatch->awaiting_exec, dispatch->awaiting_exec);
		return tk_sources_follow(&dispatch->sources, scope->pids.at[0], scope->pids.at[0], err);
	}
	for (size_t i = 0; i < scope->pids.len; i++) {
		if (!adopt(dispatch, scope->pids.at[i], err))
			return false;
	}
	tk_scope_list(scope, &members);
	for (size_t i = 0; i < members.len; i++) {
		if (!tk_dispatch_follows(dispatch, members.at[i]))
			ok &= try_to_adopt(attach, members.at[i], ok ? err : &(struct tk_error){ 0 });
	}
	return ok || dispatch->threads.list.len;
}

/* The orphans of a launched command come to us. */
static bool belongs(const struct tk_dispatch *dispatch, const struct tk_proc_status *status)
{
	if (status->pid == getpid() || dispatch->scope->kind == TK_SCOPE_SELF)
		return status->pid == getpid() && dispatch->scope->kind == TK_SCOPE_SELF;
	return dispatch->scope->kind == TK_SCOPE_ALL || tk_dispatch_follows(dispatch, status->pid) ||
	       tk_dispatch_follows(dispatch, status->parent) ||
	       tk_pids_has(&dispatch->scope->pids, status->pid) ||
	       (dispatch->scope->kind == TK_SCOPE_LAUNCH && status->parent == getpid());
}

/* Listing all of a process's threads for each new one would take quadratic time. */
static void follow_new_id(struct tk_attach *attach, pid_t tid)
{
	struct tk_dispatch *dispatch = attach->dispatch;
	struct tk_proc_status status;
	struct tk_error err;

	/* Signal 0 only asks. It spares a program that samples itself a look at each stranger. */
	if (dispatch->scope->kind == TK_SCOPE_SELF && syscall(SYS_tgkill, getpid(), tid, 0) != 0)
		return;
	if (tk_dispatch_follows(dispatch, tid) || !tk_proc_status(tid, &status) ||
	    !belongs(dispatch, &status))
		return;
	if (tk_dispatch_hears_kernel(dispatch) || !tk_dispatch_follows(dispatch, status.pid))
		try_to_adopt(attach, status.pid, &err);
	else
		tk_dispatch_note_thread(dispatch, status.pid, tid);
}

/* False if there are too many to try one by one. An id is handed out a moment before it shows in
 * /proc, so each gets two looks. */
static bool follow_new_ids(struct tk_attach *attach)
{
	pid_t first = attach->id_before + 1;
	pid_t last = read_last_id(attach);

	attach->id_before = attach->last_id;
	attach->last_id = last;
	if (!last || last < first - 1 || last - first > MOST_IDS_TO_TRY)
		return false;
	for (pid_t id = first; id <= last; id++)
		follow_new_id(attach, id);
	return true;
}

static void follow_members(struct tk_attach *attach, bool with_new_threads)
{
	tk_auto(tk_vec_clear) tk_pids members = { 0 };
	struct tk_error err;

	tk_scope_list(attach->dispatch->scope, &members);
	for (size_t i = 0; i < members.len; i++) {
		if (with_new_threads || !tk_dispatch_follows(attach->dispatch, members.at[i]))
			try_to_adopt(attach, members.at[i], &err);
	}
}

static void follow_strays(struct tk_attach *attach)
{
	tk_auto(tk_vec_clear) tk_pids strays = attach->dispatch->strays;
	struct tk_error err;

	attach->dispatch->strays = (tk_pids){ 0 };
	for (size_t i = 0; i < strays.len; i++) {
		if (!tk_proc_has_exited(strays.at[i]))
			try_to_adopt(attach, strays.at[i], &err);
	}
}

void tk_attach_review(struct tk_attach *attach)
{
	const struct tk_dispatch *dispatch = attach->dispatch;
	bool must_poll = !tk_dispatch_hears_kernel(dispatch);
	bool is_due = tk_now_ns() >= attach->next_review_ns;

	if (must_poll || (is_due && dispatch->scope->kind == TK_SCOPE_ALL))
		attach->has_lost_count |= !follow_new_ids(attach);
	if (!is_due)
		return;
	/* Processes are moved into a cgroup from outside, as by `docker exec`. */
	if (attach->has_lost_count || dispatch->scope->kind == TK_SCOPE_CGROUP)
		follow_members(attach, attach->has_lost_count && must_poll);
	attach->has_lost_count = false;
	follow_strays(attach);
	attach->next_review_ns = tk_now_ns() + REVIEW_INTERVAL_NS;
}

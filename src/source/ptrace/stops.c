#include "source/ptrace/stops.h"

#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/map.h"
#include "source/ptrace/short_call.h"

/* Waking us up would add as much again to the time that a thread is stopped. */
#define SPIN_NS 150000
/* A stop that we find was there for about this long, unless we have looked since. */
#define NOTICING_NS 50000
#define LAST_WAIT_NS (500 * TK_MS)

bool tk_stops_open(struct tk_stops *stops, struct tk_error *err)
{
	sigset_t child_signal;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	stops->reaper = (struct tk_reaper)TK_REAPER_EMPTY;
	stops->child_signal_fd = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
	return tk_stop_guard_open(&stops->guard) ||
	       tk_fail(err, errno, "cannot start the process that guards against Ctrl-Z");
}

/* A thread that has still not stopped is let go by the kernel, when the tracing thread ends. */
void tk_stops_close(struct tk_stops *stops)
{
	tk_stops_serve_all(stops, LAST_WAIT_NS, NULL);
	tk_stop_guard_close(&stops->guard);
	tk_reaper_clear(&stops->reaper);
	tk_vec_clear(&stops->requests);
	tk_close(&stops->child_signal_fd);
}

static bool is_traced_by_us(pid_t tid)
{
	struct tk_proc_status status;

	return tk_proc_status(tid, &status) && status.tracer == syscall(SYS_gettid);
}

static bool runs_privileged_program(pid_t pid)
{
	char path[64];
	struct stat file;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return (stat(path, &file) == 0 && file.st_mode & (S_ISUID | S_ISGID)) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

/* `status` is the signal, with the ptrace event above it. False if the thread has been killed
 * meanwhile, and so stays ours until we reap it. */
static bool serve_stop(struct tk_stops *stops, const struct tk_stop_request *request, int status,
                       struct tk_events *events)
{
	pid_t tid = request->tid;
	int event = status >> 8;
	/* Without an event it stopped for a signal of its own, which is handed on. */
	int signal = event ? 0 : status;
	struct tk_tracee tracee;

	/* A thread whose id an exec has changed takes no request until its stop has been waited for
	 * without WNOWAIT. */
	if (event == PTRACE_EVENT_EXEC)
		waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	/* An exec that began as we attached was denied the program's privileges. */
	if (event == PTRACE_EVENT_EXEC && runs_privileged_program(tid))
		tk_tracee_repeat_exec(tid);
	if (event != PTRACE_EVENT_EXEC && tk_tracee_inspect(tid, signal, &tracee)) {
		struct tk_stack_hints hints = { request->first_stack_top_mem_addr, tracee.thread_pointer };

		tk_finish_short_call(request->pid, tid, &tracee, signal, &hints);
		if (events)
			stops->look(stops->context, request, &tracee, events);
	}
	return ptrace(PTRACE_DETACH, tid, NULL, tk_map_pointer((uint64_t)signal)) == 0;
}

static bool peek(pid_t tid, siginfo_t *info)
{
	info->si_pid = 0;
	return waitid(P_PID, (id_t)tid, info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* True once the thread is no longer ours. events may be NULL. */
static bool serve(struct tk_stops *stops, struct tk_stop_request *request, struct tk_events *events)
{
	struct tk_proc_status status;
	siginfo_t info;

	/* A thread that execs takes on the id of its process. */
	if (!peek(request->tid, &info)) {
		if (request->tid == request->pid || !is_traced_by_us(request->pid))
			return true;
		request->tid = request->pid;
		return false;
	}
	uint64_t now_ns = tk_now_ns();
	request->stopped_ns = info.si_pid ? TK_MAX(request->stopped_ns, now_ns - NOTICING_NS) : now_ns;
	if (!info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
		return serve_stop(stops, request, info.si_status, events);
	/* Its parent hears of the exit only after we have. Our own child's status is not ours to take.
	 */
	if (info.si_pid != request->pid || !tk_proc_status(info.si_pid, &status) ||
	    status.parent != getpid())
		waitid(P_PID, (id_t)info.si_pid, &info, WEXITED | WNOHANG | __WALL);
	return true;
}

/* Checking that a thread is still ours is slow. */
static void serve_each(struct tk_stops *stops, bool may_check, struct tk_events *events)
{
	size_t kept = 0;

	for (size_t i = 0; i < stops->requests.len; i++) {
		struct tk_stop_request request = stops->requests.at[i];
		/* Our own child can be waited for even if an exec has put another thread in its place. */
		bool is_over = serve(stops, &request, events) ||
		               (may_check && request.tid == request.pid && !is_traced_by_us(request.pid));

		if (is_over || request.tid == request.pid)
			tk_reaper_forget(&stops->reaper, stops->requests.at[i].tid);
		if (is_over)
			tk_stop_guard_release(&stops->guard);
		else
			stops->requests.at[kept++] = request;
	}
	stops->requests.len = kept;
	stops->is_unwatched &= kept > 0;
}

int tk_stops_fd(const struct tk_stops *stops)
{
	return stops->requests.len ? stops->child_signal_fd : -1;
}

void tk_stops_reset_fd(const struct tk_stops *stops)
{
	struct signalfd_siginfo info;

	(void)!read(stops->child_signal_fd, &info, sizeof(info));
}

bool tk_stops_has(const struct tk_stops *stops, pid_t tid)
{
	for (size_t i = 0; i < stops->requests.len; i++) {
		if (stops->requests.at[i].tid == tid)
			return true;
	}
	return false;
}

bool tk_stops_request(struct tk_stops *stops, struct tk_stop_request request)
{
	errno = 0;
	if (stops->is_unwatched || tk_stops_has(stops, request.tid) ||
	    !tk_vec_reserve(&stops->requests, stops->requests.len + 1) ||
	    !tk_stop_guard_hold(&stops->guard))
		return false;
	if (ptrace(PTRACE_SEIZE, request.tid, NULL, tk_map_pointer(PTRACE_O_TRACEEXEC)) != 0) {
		tk_stop_guard_release(&stops->guard);
		return false;
	}
	ptrace(PTRACE_INTERRUPT, request.tid, NULL, NULL);
	request.stopped_ns = tk_now_ns();
	stops->requests.at[stops->requests.len++] = request;
	stops->is_unwatched =
		request.tid != request.pid && !tk_reaper_watch(&stops->reaper, request.tid);
	return true;
}

void tk_stops_serve(struct tk_stops *stops, struct tk_events *events)
{
	serve_each(stops, true, events);
}

void tk_stops_serve_at_once(struct tk_stops *stops, size_t left, struct tk_events *events)
{
	for (uint64_t until_ns = tk_now_ns() + SPIN_NS;
	     stops->requests.len > left && tk_now_ns() < until_ns;)
		serve_each(stops, false, events);
}

void tk_stops_serve_all(struct tk_stops *stops, uint64_t patience_ns, struct tk_events *events)
{
	for (uint64_t until_ns = tk_now_ns() + patience_ns;
	     stops->requests.len && tk_now_ns() < until_ns; tk_stops_serve(stops, events))
		if (poll(&(struct pollfd){ stops->child_signal_fd, POLLIN, 0 }, 1, 1) > 0)
			tk_stops_reset_fd(stops);
}

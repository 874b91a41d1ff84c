/* The `ptrace` sampler, for where perf events are refused. It attaches to a running thread for one
 * sample and lets go at once. A tracer that stayed would see every signal, turn ignored ones into
 * EINTR, take part in job control, and keep setuid programs and debuggers from working. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "sampler/arch/tracee.h"
#include "sampler/reaper.h"
#include "sampler/refusal.h"
#include "sampler/residents.h"
#include "sampler/sampler.h"
#include "sampler/stack_copy.h"
#include "sampler/tracker.h"

/* Waking us up would add as much again to the time that a thread is stopped. */
#define SPIN_NS 150000
#define LAST_WAIT_NS (500 * TK_MS)
/* How stale the scheduler's count of a running thread's time can be. */
#define KERNEL_TICK_NS (4 * TK_MS)
#define SKIPS_WORTH_A_WARNING 20
#define MOST_TICKS_A_SAMPLE 4
#define FORKING_NS (50 * TK_MS)
#define SHORT_BURST_NS (3 * TK_MS)

/* A thread that has been asked to stop. */
struct request {
	pid_t pid;
	pid_t tid;
	uint64_t polled_ns;
	uint64_t delay_ns;
};

struct ptrace_sampler {
	struct tk_sampler base;
	struct tk_roster *roster;
	struct tk_tracker tracker;
	TK_VEC(struct request) requests;
	struct tk_reaper reaper; /* for those */
	bool is_unguarded;       /* it has missed one, so no more are made until all are served */
	struct tk_buffer scratch;
	int child_signal_fd;
	struct tk_sched seen; /* all that the roster saw threads gain */
	uint64_t stops;
	pid_t first_pid;
	uint64_t first_tree_ns; /* its CPU time and that of the children it has waited for */
};

static struct ptrace_sampler *from_base(struct tk_sampler *sampler)
{
	return (struct ptrace_sampler *)sampler;
}

static struct tk_sampler *open_ptrace(const struct tk_sampling *sampling, struct tk_error *err)
{
	sigset_t child_signal;

	if (!tk_counter_is_time(&sampling->counter)) {
		tk_error_set(err, 0, "it samples only time, not %s", sampling->counter.name);
		return NULL;
	}
	if (sampling->skips_user) {
		tk_error_set(err, 0, "it cannot see the kernel");
		return NULL;
	}
	/* No process has this id, so any other answer comes from a filter. */
	if (ptrace(PTRACE_SEIZE, INT32_MAX, NULL, NULL) != 0 && errno != ESRCH) {
		tk_explain_filter(err, "ptrace", "SYS_PTRACE");
		return NULL;
	}
	struct ptrace_sampler *tracer = calloc(1, sizeof(*tracer));
	if (!tracer) {
		tk_fail_memory(err);
		return NULL;
	}
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	tracer->base.ops = &tk_sampler_ptrace;
	tracer->tracker.modules = sampling->modules;
	tracer->reaper = (struct tk_reaper)TK_REAPER_EMPTY;
	tracer->child_signal_fd = signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK);
	return &tracer->base;
}

static bool is_traced_by_us(pid_t tid)
{
	struct tk_proc_status status;

	return tk_proc_status(tid, &status) && status.tracer == syscall(SYS_gettid);
}

static bool follow(struct tk_sampler *sampler, pid_t pid, pid_t tid, struct tk_error *err)
{
	struct ptrace_sampler *tracer = from_base(sampler);

	if (!tk_may_trace(tid, true, err))
		return false;
	tracer->first_pid = tracer->first_pid ?: pid;
	return tk_tracker_get(&tracer->tracker, pid) || tk_fail_memory(err);
}

static void set_running(struct tk_sampler *sampler, bool running)
{
	(void)sampler;
	(void)running;
}

static void warn_once(struct tk_tracked *process, const struct tk_watched *thread,
                      struct tk_error *why, struct tk_events *events)
{
	if (process->has_warned)
		return;
	process->has_warned = true;
	tk_error_wrap(why, "left %s alone", thread->stat.name);
	tk_events_add(events, tk_event_new_warning(why->message));
}

/* Whether the stop shows where the thread was using the CPU. One that had been woken, and was still
 * waiting its turn, shows the call that it slept in. */
static bool was_working(const struct request *request, const struct tk_tracee *tracee)
{
	struct tk_sched sched;

	if (tracee->was_asleep || !tracee->may_have_slept)
		return !tracee->was_asleep;
	tk_auto_close int fd = tk_thread_open(request->pid, request->tid, "schedstat");
	return !tk_read_sched(fd, &sched) ||
	       sched.delay_ns - request->delay_ns <= tk_now_ns() - request->polled_ns;
}

static void take_sample(struct ptrace_sampler *tracer, const struct request *request,
                        struct tk_events *events)
{
	struct tk_watched *thread = tk_roster_find(tracer->roster, request->tid);
	int64_t period_ns = (int64_t)tracer->roster->period_ns;
	struct tk_tracee tracee;

	if (!tk_tracee_inspect(request->tid, &tracee) || !events || !thread ||
	    !was_working(request, &tracee))
		return;
	tk_tracker_confirm(&tracer->tracker, request->pid, request->tid, events);
	struct tk_stack_hints hints = { thread->stat.stack_top_mem_addr, tracee.thread_pointer };
	const struct tk_host *host = tk_residents_find(tracer->base.residents, request->pid);
	if (host)
		hints.managed =
			tk_residents_copy_stopped(tracer->base.residents, host, tracee.thread_pointer);
	struct tk_event *event =
		tk_copy_stack(&tracer->scratch, request->pid, request->tid, &tracee.regs, &hints, NULL);
	/* A thread that ticks have kept missing catches up, a little with each sample. */
	int64_t behind = TK_MAX(thread->tracing.unsampled_ns, 0) / (8 * period_ns);
	int64_t ticks = TK_MIN(1 + behind, MOST_TICKS_A_SAMPLE);
	thread->tracing.unsampled_ns -= ticks * period_ns;
	if (event) {
		event->sample.snapshot.is_32_bit = tracee.is_32_bit;
		event->sample.ticks = (uint32_t)ticks;
		event->sample.weight = (uint64_t)(ticks * period_ns);
	}
	tk_events_add(events, event);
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
static bool serve_stop(struct ptrace_sampler *tracer, const struct request *request, int status,
                       struct tk_events *events)
{
	pid_t tid = request->tid;
	int event = status >> 8;

	/* A thread whose id an exec has changed obeys only once its stop has been taken for good. */
	if (event == PTRACE_EVENT_EXEC)
		waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	/* An exec that began as we attached was denied the program's privileges. */
	if (event == PTRACE_EVENT_EXEC && runs_privileged_program(tid))
		tk_tracee_repeat_exec(tid);
	if (event != PTRACE_EVENT_EXEC)
		take_sample(tracer, request, events);
	/* Without an event it stopped for a signal of its own, which is handed on. */
	return ptrace(PTRACE_DETACH, tid, NULL, tk_map_pointer(event ? 0 : (uint64_t)status)) == 0;
}

static bool peek(pid_t tid, siginfo_t *info)
{
	info->si_pid = 0;
	return waitid(P_PID, (id_t)tid, info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* True once the thread is no longer ours. events may be NULL. */
static bool serve(struct ptrace_sampler *tracer, struct request *request, struct tk_events *events)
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
	if (!info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
		return serve_stop(tracer, request, info.si_status, events);
	/* Its parent hears of the exit only after we have. Our own child's status is not ours to take.
	 */
	if (info.si_pid != request->pid || !tk_proc_status(info.si_pid, &status) ||
	    status.parent != getpid())
		waitid(P_PID, (id_t)info.si_pid, &info, WEXITED | WNOHANG | __WALL);
	return true;
}

static void collect(struct tk_sampler *sampler, struct tk_events *events)
{
	struct ptrace_sampler *tracer = from_base(sampler);
	size_t kept = 0;

	for (size_t i = 0; i < tracer->requests.len; i++) {
		struct request request = tracer->requests.at[i];
		/* Our own child can be waited for even if an exec has put another thread in its place. */
		bool is_over = serve(tracer, &request, events) ||
		               (request.tid == request.pid && !is_traced_by_us(request.pid));

		if (is_over || request.tid == request.pid)
			tk_reaper_forget(&tracer->reaper, tracer->requests.at[i].tid);
		if (!is_over)
			tracer->requests.at[kept++] = request;
	}
	tracer->requests.len = kept;
	tracer->is_unguarded &= kept > 0;
}

static bool is_requested(const struct ptrace_sampler *tracer, pid_t tid)
{
	for (size_t i = 0; i < tracer->requests.len; i++) {
		if (tracer->requests.at[i].tid == tid)
			return true;
	}
	return false;
}

/* The kernel does not discard an ignored signal that is meant for a traced thread. It hands it to
 * another thread, whose epoll_wait then fails with EINTR. The one such signal that can be seen
 * coming is SIGCHLD, from a child of this thread that is awake and so might exit. One whose
 * children have just changed may be forking the next as we attach. */
static bool might_get_ignored_signal(struct tk_watched *thread)
{
	tk_auto(tk_buffer_clear) struct tk_buffer children = { 0 };
	tk_auto_close int fd =
		thread->stat.threads > 1 && !(thread->stat.caught_signals >> (SIGCHLD - 1) & 1)
			? tk_thread_open(thread->pid, thread->tid, "children")
			: -1;

	if (fd < 0 || !tk_buffer_add_fd(&children, fd))
		return false;
	char *rest = (char *)tk_buffer_string(&children);
	uint64_t print = tk_hash_bytes(rest, children.len);
	bool is_forking = print != thread->tracing.children_print && thread->tracing.children_print;

	thread->tracing.children_print = print;
	for (pid_t child; !is_forking && (child = (pid_t)strtol(rest, &rest, 10));) {
		struct tk_stat stat;

		is_forking = tk_read_process_stat(child, &stat) && strchr("RD", stat.state);
	}
	if (is_forking)
		thread->tracing.forking_ns = tk_now_ns();
	return tk_now_ns() - thread->tracing.forking_ns < FORKING_NS;
}

static void request_stop(struct ptrace_sampler *tracer, struct tk_watched *thread,
                         struct tk_events *events)
{
	struct tk_tracked *process = tk_tracker_refresh(&tracer->tracker, thread, events);
	struct request request = { thread->pid, thread->tid, tracer->roster->polled_ns,
		                       thread->sched.delay_ns };
	struct tk_error why;

	if (!process || tracer->is_unguarded ||
	    !tk_vec_reserve(&tracer->requests, tracer->requests.len + 1))
		return;
	if (process->checks_for_leaks) {
		tk_error_set(&why, 0, "its LeakSanitizer would fail under a tracer");
		tk_error_advise(&why, "Use another sampler, or build it without the sanitizer.");
		warn_once(process, thread, &why, events);
		return;
	}
	if (might_get_ignored_signal(thread)) {
		tk_error_set(&why, 0,
		             "while its child runs, stopping it could interrupt its other threads");
		if (++thread->tracing.skipped == SKIPS_WORTH_A_WARNING)
			warn_once(process, thread, &why, events);
		return;
	}
	if (ptrace(PTRACE_SEIZE, thread->tid, NULL, tk_map_pointer(PTRACE_O_TRACEEXEC)) != 0) {
		if (errno == EPERM && !process->has_warned && !tk_may_trace(thread->tid, true, &why) &&
		    why.code != ESRCH)
			warn_once(process, thread, &why, events);
		return;
	}
	tracer->stops++;
	ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
	uint64_t until_ns = thread->stat.cpu == sched_getcpu() ? 0 : tk_now_ns() + SPIN_NS;
	while (!serve(tracer, &request, events)) {
		if (tk_now_ns() >= until_ns) {
			tracer->requests.at[tracer->requests.len++] = request;
			tracer->is_unguarded =
				request.tid != request.pid && !tk_reaper_watch(&tracer->reaper, request.tid);
			return;
		}
	}
}

/* Each of our stops costs a thread up to two slices. */
static bool is_unsteady(const struct ptrace_sampler *tracer)
{
	const struct tk_sched *seen = &tracer->seen;
	uint64_t own_slices = seen->slices - TK_MIN(seen->slices, 2 * tracer->stops);

	return seen->run_ns > 100 * TK_MS &&
	       (seen->delay_ns > seen->run_ns / 2 || own_slices * SHORT_BURST_NS > seen->run_ns);
}

/* Each thread that wants a CPU is sampled, but never for more time than it has really had. */
static void tick(struct tk_sampler *sampler, struct tk_roster *roster, struct tk_events *events)
{
	struct ptrace_sampler *tracer = from_base(sampler);
	int64_t advance_ns = (int64_t)TK_MAX(roster->period_ns, KERNEL_TICK_NS);

	tracer->roster = roster;
	for (size_t i = 0; i < roster->checked.len; i++) {
		struct tk_watched *thread = roster->checked.at[i];

		tracer->seen.run_ns += thread->gained.run_ns;
		tracer->seen.delay_ns += thread->gained.delay_ns;
		tracer->seen.slices += thread->gained.slices;
		thread->tracing.unsampled_ns += (int64_t)thread->gained.run_ns;
		if (thread->is_gone && !tk_roster_find(roster, thread->pid))
			tk_tracker_forget(&tracer->tracker, thread->pid);
		if (!thread->is_gone && thread->stat.state == 'R' &&
		    thread->tracing.unsampled_ns > -advance_ns && !is_requested(tracer, thread->tid))
			request_stop(tracer, thread, events);
	}
	sampler->is_unsteady = is_unsteady(tracer);
}

static void refresh(struct tk_sampler *sampler, struct tk_watched *thread, struct tk_events *events)
{
	tk_tracker_refresh(&from_base(sampler)->tracker, thread, events);
}

static void wait_for_stops(struct tk_sampler *sampler, int wake_fd, uint64_t timeout_ns)
{
	struct ptrace_sampler *tracer = from_base(sampler);
	struct pollfd fds[] = { { tracer->child_signal_fd, POLLIN, 0 }, { wake_fd, POLLIN, 0 } };
	struct timespec timeout = tk_timespec(timeout_ns);
	struct signalfd_siginfo info;

	if (!tracer->requests.len)
		fds[0].fd = -1;
	if (ppoll(fds, TK_COUNT(fds), &timeout, NULL) > 0 && fds[0].revents)
		(void)!read(tracer->child_signal_fd, &info, sizeof(info));
}

/* Processes that come and go between two ticks are known only to their parents. */
static uint64_t cpu_time_ns(struct tk_sampler *sampler)
{
	struct ptrace_sampler *tracer = from_base(sampler);
	struct tk_stat stat;

	if (!tk_read_process_stat(tracer->first_pid, &stat))
		return tracer->seen.run_ns;
	uint64_t tree_ns =
		stat.user_ns + stat.system_ns + stat.children_user_ns + stat.children_system_ns;
	if (!tracer->roster)
		tracer->first_tree_ns = tree_ns;
	return TK_MAX(tracer->seen.run_ns, tree_ns - tracer->first_tree_ns);
}

/* A thread that has still not stopped is let go by the kernel, when the tracing thread ends. */
static void close_ptrace(struct tk_sampler *sampler)
{
	struct ptrace_sampler *tracer = from_base(sampler);

	for (uint64_t until_ns = tk_now_ns() + LAST_WAIT_NS;
	     tracer->requests.len && tk_now_ns() < until_ns; collect(sampler, NULL))
		wait_for_stops(sampler, -1, TK_MS);
	tk_reaper_clear(&tracer->reaper);
	tk_tracker_clear(&tracer->tracker);
	tk_vec_clear(&tracer->requests);
	tk_buffer_clear(&tracer->scratch);
	tk_close(&tracer->child_signal_fd);
	free(tracer);
}

const struct tk_sampler_ops tk_sampler_ptrace = {
	.name = "ptrace",
	.default_frequency_hz = 199,
	.follows_recipes = true,
	.open = open_ptrace,
	.close = close_ptrace,
	.follow = follow,
	.set_running = set_running,
	.wait = wait_for_stops,
	.collect = collect,
	.cpu_time_ns = cpu_time_ns,
	.tick = tick,
	.refresh = refresh,
};

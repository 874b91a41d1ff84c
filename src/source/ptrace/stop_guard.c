/* The guard is cloned from a process with threads, so it makes only system calls. */
#include "source/ptrace/stop_guard.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/map.h"
#include "base/util.h"

#define LOOK_INTERVAL_US 200

/* Each side sets its own member before it reads the other's, so one of them always gives way. */
struct tk_stop_guard_shared {
	atomic_int holds;
	atomic_bool is_stopping;
	sem_t may_attach;
	sem_t has_attached;
	char tasks_path[32];
};

/* Like fork(), but it shares our descriptors, so it keeps no pipe open. It sends no SIGCHLD, is
 * left out of a plain wait(), and dies with the calling thread. */
static pid_t clone_helper(void)
{
	pid_t parent = getpid();
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);

	if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
		syscall(SYS_exit, 0);
	return pid;
}

/* A thread that stopped to take a signal is handed that signal. */
static void resume(pid_t tid, int status)
{
	ptrace(PTRACE_CONT, tid, NULL, tk_map_pointer(status >> 16 ? 0 : WSTOPSIG(status)));
}

static void seize_all(const char *tasks_path)
{
	tk_auto_close int fd = open(tasks_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent64 entries[16];

	for (long len; (len = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0;) {
		for (char *at = (char *)entries; at < (char *)entries + len;) {
			const struct dirent64 *entry = (const struct dirent64 *)at;

			ptrace(PTRACE_SEIZE, (pid_t)strtol(entry->d_name, NULL, 10), NULL, NULL);
			at += entry->d_reclen;
		}
	}
}

/* All our threads must run, since the tracer may need a lock that another holds. When their tracer
 * exits, the kernel stops them again, unless SIGCONT has come meanwhile. */
static void run_until_released(const struct tk_stop_guard_shared *shared)
{
	pid_t helper = clone_helper();
	int status;

	if (helper > 0)
		waitpid(helper, &status, __WALL);
	if (helper)
		return;
	for (seize_all(shared->tasks_path); shared->holds; usleep(LOOK_INTERVAL_US)) {
		for (pid_t tid; (tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0;)
			resume(tid, status);
	}
	syscall(SYS_exit, 0);
}

static void be_guard(struct tk_stop_guard_shared *shared, pid_t idler_tid)
{
	int status;

	setsid();
	prctl(PR_SET_NAME, "takibi-guard");
	TEMP_FAILURE_RETRY(sem_wait(&shared->may_attach));
	/* If takibi cannot be traced, as under a debugger, the guard ends and there is none. */
	ptrace(PTRACE_SEIZE, idler_tid, NULL, NULL);
	sem_post(&shared->has_attached);
	while (waitpid(idler_tid, &status, __WALL) > 0 && WIFSTOPPED(status)) {
		/* The signal is SIGTRAP once the process has been continued. */
		shared->is_stopping = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
		if (!shared->is_stopping) {
			resume(idler_tid, status);
			continue;
		}
		if (shared->holds)
			run_until_released(shared);
		ptrace(PTRACE_LISTEN, idler_tid, NULL, NULL);
	}
	syscall(SYS_exit, 0);
}

static void *idle(void *argument)
{
	struct tk_stop_guard *guard = argument;

	guard->idler_tid = gettid();
	sem_post(&guard->has_started);
	TEMP_FAILURE_RETRY(sem_wait(&guard->may_end));
	return NULL;
}

bool tk_stop_guard_open(struct tk_stop_guard *guard)
{
	struct tk_stop_guard_shared *shared =
		mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return false;
	guard->shared = shared;
	snprintf(shared->tasks_path, sizeof(shared->tasks_path), "/proc/%d/task", getpid());
	sem_init(&shared->may_attach, 1, 0);
	sem_init(&shared->has_attached, 1, 0);
	sem_init(&guard->has_started, 0, 0);
	sem_init(&guard->may_end, 0, 0);
	if ((errno = pthread_create(&guard->idler, NULL, idle, guard)))
		return false;
	TEMP_FAILURE_RETRY(sem_wait(&guard->has_started));
	if ((guard->pid = clone_helper()) == 0)
		be_guard(shared, guard->idler_tid);
	if (guard->pid < 0)
		return false;
	/* Yama lets only an ancestor trace, unless it is told otherwise. */
	prctl(PR_SET_PTRACER, guard->pid);
	sem_post(&shared->may_attach);
	TEMP_FAILURE_RETRY(sem_wait(&shared->has_attached));
	return true;
}

void tk_stop_guard_close(struct tk_stop_guard *guard)
{
	if (guard->pid > 0) {
		kill(guard->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(guard->pid, NULL, __WALL));
	}
	if (guard->idler_tid) {
		sem_post(&guard->may_end);
		pthread_join(guard->idler, NULL);
	}
	if (guard->shared)
		munmap(guard->shared, sizeof(*guard->shared));
	*guard = (struct tk_stop_guard){ 0 };
}

bool tk_stop_guard_hold(struct tk_stop_guard *guard)
{
	guard->shared->holds++;
	if (!guard->shared->is_stopping)
		return true;
	tk_stop_guard_release(guard);
	return false;
}

void tk_stop_guard_release(struct tk_stop_guard *guard)
{
	guard->shared->holds--;
}

#include "cli/options/target.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"
#include "cli/say.h"
#include "process/command_line.h"
#include "process/container_find.h"
#include "process/title.h"

#define TICK_MS 100
#define TICK_WITHOUT_PIDFD_MS 10

enum {
	USER = TK_LONG_ONLY,
	ARGUMENTS,
	CONTAINER,
	CGROUP,
};

static const struct tk_option options[] = {
	{ 'p', "pid", "PID[,PID]", "attach to running processes, and to their children" },
	{ USER, "user", "NAME", "run the command as this user" },
	{ ARGUMENTS, "arguments", NULL,
	  "keep all of the command's arguments, and whole process titles" },
	{ 0 },
};

static const struct tk_option wide_options[] = {
	{ CONTAINER, "container", "NAME", "attach to all of a container, by its name or id" },
	{ CGROUP, "cgroup", "PATH", "attach to all in a cgroup" },
	{ 'a', "all", NULL, "attach to every process that takibi can see" },
	{ 0 },
};

/* A failed write is to be an error, and a child's status is to be had. */
static const struct {
	int number;
	void (*action)(int);
} own_actions[] = { { SIGPIPE, SIG_IGN }, { SIGXFSZ, SIG_IGN }, { SIGCHLD, SIG_DFL } };

void tk_target_clear(struct tk_target *target)
{
	tk_child_wait(&target->child, NULL);
	tk_scope_clear(&target->scope);
	tk_user_clear(&target->user);
	tk_close(&target->child_fd);
	tk_close(&target->signal_fd);
	tk_buffer_clear(&target->description);
}

void tk_target_take_all(struct tk_target *target)
{
	target->scope.kind = TK_SCOPE_ALL;
	tk_buffer_add_string(&target->description, "all processes");
}

static bool take_scope(struct tk_target *target, int id, const char *argument, struct tk_error *err)
{
	struct tk_scope *scope = &target->scope;

	if (scope->kind && (id != 'p' || scope->kind != TK_SCOPE_PROCESSES || scope->container))
		return tk_fail(err, 0, "give only one of -p, --container, --cgroup and -a");
	switch (id) {
	case 'p':
		scope->kind = TK_SCOPE_PROCESSES;
		return tk_parse_pids(argument, &scope->pids, err);
	case CONTAINER: {
		struct tk_container container;

		tk_buffer_printf(&target->description, "container %s", argument);
		return tk_container_find(&container, argument, err) &&
		       tk_scope_set_container(scope, argument, &container, err);
	}
	case CGROUP:
		scope->kind = TK_SCOPE_CGROUP;
		tk_buffer_printf(&target->description, "cgroup %s", argument);
		return tk_cgroup_find(&scope->cgroup, argument, err);
	default:
		tk_target_take_all(target);
		return true;
	}
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_target *target = context;

	if (id == ARGUMENTS)
		return target->keeps_arguments = true;
	if (id != USER)
		return take_scope(target, id, argument, err);
	tk_user_clear(&target->user);
	target->user = (struct tk_user){ 0 };
	return target->has_user = tk_user_find(&target->user, argument, err);
}

struct tk_option_group tk_target_options(struct tk_target *target)
{
	return (struct tk_option_group){ options, take, target };
}

struct tk_option_group tk_target_wide_options(struct tk_target *target)
{
	return (struct tk_option_group){ wide_options, take, target };
}

static void describe(struct tk_target *target)
{
	struct tk_buffer *text = &target->description;

	for (size_t i = 0; !target->scope.container && i < target->scope.pids.len; i++) {
		pid_t pid = target->scope.pids.at[i];
		struct tk_title title;
		char *name = target->keeps_arguments ? title.whole : title.role;

		if (!tk_title_read(pid, &title) || !*name)
			tk_proc_thread_name(pid, name);
		tk_buffer_printf(text, "%s%s (pid %d)", i ? ", " : "", name, pid);
	}
	for (size_t i = 0; i < text->len; i++) {
		if (text->data[i] == '\n' || text->data[i] == '\t')
			text->data[i] = ' ';
	}
	if (target->command && tk_target_is_launched(target))
		tk_describe_command(text, target->command, target->keeps_arguments);
}

bool tk_target_settle(struct tk_target *target, char **words, struct tk_error *err)
{
	target->command = words[0] ? words : NULL;
	if (!target->command && !target->scope.kind)
		return tk_fail(err, 0, "say what to look at: a command after --, or -p PID");
	if (!target->command && target->has_user)
		return tk_fail(err, 0, "--user needs a command to run");
	target->scope.kind = target->scope.kind ?: TK_SCOPE_LAUNCH;
	describe(target);
	return true;
}

static void raise_file_limit(struct tk_target *target)
{
	getrlimit(RLIMIT_NOFILE, &target->file_limit);
	setrlimit(RLIMIT_NOFILE,
	          &(struct rlimit){ target->file_limit.rlim_max, target->file_limit.rlim_max });
}

static void restore_inheritance(struct tk_target *target)
{
	tk_close(&target->signal_fd);
	tk_close(&target->child_fd);
	setrlimit(RLIMIT_NOFILE, &target->file_limit);
	for (size_t i = 0; i < TK_COUNT(own_actions); i++)
		sigaction(own_actions[i].number, &target->signal_actions[i], NULL);
	sigprocmask(SIG_SETMASK, &target->signal_mask, NULL);
}

static bool catch_signals(struct tk_target *target, struct tk_error *err)
{
	struct sigaction hangup;
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGQUIT);
	sigaddset(&caught, SIGTERM);
	/* Under nohup it is to stay ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	target->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	sigaddset(&caught, SIGCHLD);
	sigprocmask(SIG_BLOCK, &caught, &target->signal_mask);
	for (size_t i = 0; i < TK_COUNT(own_actions); i++)
		sigaction(own_actions[i].number, &(struct sigaction){ .sa_handler = own_actions[i].action },
		          &target->signal_actions[i]);
	return target->signal_fd >= 0 || tk_fail(err, errno, "cannot catch signals");
}

bool tk_target_prepare(struct tk_target *target, struct tk_error *err)
{
	if (target->signal_fd >= 0)
		restore_inheritance(target);
	if (target->command) {
		if (!tk_child_prepare(&target->child, target->command,
		                      target->has_user ? &target->user : NULL, err))
			return false;
		target->child_fd = (int)syscall(SYS_pidfd_open, target->child.pid, 0);
	}
	if (tk_target_is_launched(target)) {
		target->scope.pids.len = 0;
		if (!tk_vec_push(&target->scope.pids, target->child.pid))
			return tk_fail_memory(err);
	}
	raise_file_limit(target);
	return catch_signals(target, err);
}

int tk_target_run(struct tk_target *target)
{
	struct tk_error err = { 0 };

	if (!target->command || tk_child_run(&target->child, &err))
		return 0;
	return tk_exit_with(&err, err.code == ENOENT ? TK_EXIT_NOT_FOUND : TK_EXIT_CANNOT_RUN);
}

static bool child_has_exited(const struct tk_target *target)
{
	struct pollfd exited = { target->child_fd, POLLIN, 0 };

	if (target->child_fd >= 0)
		return poll(&exited, 1, 0) > 0;
	return target->child.pid && tk_proc_has_exited(target->child.pid);
}

static bool has_ended(const struct tk_target *target)
{
	return child_has_exited(target) ||
	       (!tk_target_is_launched(target) && tk_scope_has_ended(&target->scope));
}

/* They come to us under the ptrace sampler, and where we are a container's first process. */
static void reap_orphans(const struct tk_target *target)
{
	for (;;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 ||
		    !info.si_pid || info.si_pid == target->child.pid || info.si_code == CLD_TRAPPED ||
		    waitid(P_PID, (id_t)info.si_pid, &info, WEXITED | WNOHANG) != 0)
			return;
	}
}

/* The terminal sends Ctrl-C to the child itself. A hangup goes to the session's leader alone. */
static bool take_signal(const struct tk_target *target)
{
	struct signalfd_siginfo info;

	if (read(target->signal_fd, &info, sizeof(info)) != sizeof(info))
		return false;
	if (target->child.pid && (pid_t)info.ssi_pid != target->child.pid &&
	    (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP))
		kill(target->child.pid, (int)info.ssi_signo);
	return true;
}

static enum tk_news wait_for(struct tk_target *target, int other_fd, int child_fd, int timeout_ms)
{
	struct pollfd fds[] = {
		{ other_fd, POLLIN, 0 },
		{ target->signal_fd, POLLIN, 0 },
		{ child_fd, POLLIN, 0 },
	};

	poll(fds, TK_COUNT(fds), timeout_ms);
	reap_orphans(target);
	if (fds[1].revents && take_signal(target))
		return TK_NEWS_SIGNAL;
	return fds[0].revents ? TK_NEWS_READABLE : TK_NEWS_NONE;
}

enum tk_news tk_target_wait(struct tk_target *target, int other_fd)
{
	int timeout_ms = target->child.pid && target->child_fd < 0 ? TICK_WITHOUT_PIDFD_MS : TICK_MS;
	enum tk_news news = wait_for(target, other_fd, target->child_fd, timeout_ms);

	return news == TK_NEWS_NONE && has_ended(target) ? TK_NEWS_ENDED : news;
}

enum tk_news tk_target_wait_for_signal(struct tk_target *target, int other_fd)
{
	return wait_for(target, other_fd, -1, TICK_MS);
}

int tk_target_finish(struct tk_target *target, struct rusage *usage)
{
	if (!target->child.pid)
		return 0;
	if (!tk_target_is_launched(target))
		kill(target->child.pid, SIGTERM);
	while (!child_has_exited(target))
		wait_for(target, -1, target->child_fd,
		         target->child_fd < 0 ? TICK_WITHOUT_PIDFD_MS : TICK_MS);
	int status = tk_child_wait(&target->child, usage);
	return tk_target_is_launched(target) ? status : 0;
}

void tk_target_fill_options(struct tk_target *target, struct tk_record_options *wanted)
{
	wanted->version = TK_VERSION;
	wanted->target = tk_buffer_string(&target->description);
	wanted->keeps_arguments = target->keeps_arguments;
	wanted->scope = &target->scope;
	wanted->command = tk_target_is_launched(target) ? target->command : NULL;
}

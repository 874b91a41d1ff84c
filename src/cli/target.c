#include "cli/target.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/util.h"
#include "cli/cli.h"

#define TICK_MS 100
#define TICK_WITHOUT_PIDFD_MS 10

enum {
	USER = TK_LONG_ONLY
};

static const struct tk_option options[] = {
	{ 'p', "pid", "PID[,PID]", "attach to running processes, and to their children" },
	{ USER, "user", "NAME", "run the command as this user" },
	{ 0 },
};

void tk_target_clear(struct tk_target *target)
{
	tk_child_wait(&target->child);
	tk_vec_clear(&target->pids);
	tk_user_clear(&target->user);
	tk_close(&target->child_fd);
	tk_close(&target->signal_fd);
	tk_buffer_clear(&target->description);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_target *target = context;

	if (id == 'p')
		return tk_parse_pids(argument, &target->pids, err);
	tk_user_clear(&target->user);
	target->user = (struct tk_user){ 0 };
	return target->has_user = tk_user_find(&target->user, argument, err);
}

struct tk_option_group tk_target_options(struct tk_target *target)
{
	return (struct tk_option_group){ options, take, target };
}

static void describe(struct tk_target *target)
{
	struct tk_buffer *text = &target->description;

	for (size_t i = 0; i < target->pids.len; i++) {
		char name[TK_THREAD_NAME_SIZE];

		tk_proc_thread_name(target->pids.at[i], name);
		tk_buffer_printf(text, "%s%s (pid %d)", i ? ", " : "", name, target->pids.at[i]);
	}
	for (size_t i = 0; tk_target_is_launched(target) && target->command[i]; i++) {
		const char *word = target->command[i];
		const char *quote = !*word || strpbrk(word, " \t\n") ? "'" : "";

		tk_buffer_printf(text, "%s%s%s%s", i ? " " : "", quote, word, quote);
	}
	for (size_t i = 0; i < text->len; i++) {
		if (text->data[i] == '\n' || text->data[i] == '\t')
			text->data[i] = ' ';
	}
}

bool tk_target_settle(struct tk_target *target, char **words, struct tk_error *err)
{
	target->command = words[0] ? words : NULL;
	if (!target->command && !target->pids.len)
		return tk_fail(err, 0, "say what to look at: a command after --, or -p PID");
	if (!target->command && target->has_user)
		return tk_fail(err, 0, "--user needs a command to run");
	describe(target);
	return true;
}

static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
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
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	target->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return target->signal_fd >= 0 || tk_fail(err, errno, "cannot catch signals");
}

bool tk_target_prepare(struct tk_target *target, struct tk_error *err)
{
	if (target->command) {
		if (!tk_child_prepare(&target->child, target->command,
		                      target->has_user ? &target->user : NULL, err))
			return false;
		target->child_fd = (int)syscall(SYS_pidfd_open, target->child.pid, 0);
	}
	raise_file_limit();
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
	if (child_has_exited(target))
		return true;
	for (size_t i = 0; i < target->pids.len; i++) {
		if (!tk_proc_has_exited(target->pids.at[i]))
			return false;
	}
	return target->pids.len;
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

int tk_target_finish(struct tk_target *target)
{
	if (!target->child.pid)
		return 0;
	if (!tk_target_is_launched(target))
		kill(target->child.pid, SIGTERM);
	while (!child_has_exited(target))
		wait_for(target, -1, target->child_fd, target->child_fd < 0 ? TICK_WITHOUT_PIDFD_MS : -1);
	int status = tk_child_wait(&target->child);
	return tk_target_is_launched(target) ? status : 0;
}

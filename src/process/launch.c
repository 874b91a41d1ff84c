#include "process/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"

int tk_find_program(const char *word)
{
	if (strchr(word, '/'))
		return open(word, O_PATH | O_CLOEXEC);
	for (const char *folder = getenv("PATH"); folder && *folder;) {
		int len = (int)strcspn(folder, ":");
		char path[4096];

		snprintf(path, sizeof(path), "%.*s/%s", len, folder, word);
		if (access(path, X_OK) == 0)
			return open(path, O_PATH | O_CLOEXEC);
		folder += len + (folder[len] == ':');
	}
	return -1;
}

static bool become(const struct tk_user *user)
{
	if (user->uid == getuid() && user->uid == geteuid() && user->gid == getgid())
		return true;
	if (setgroups(user->groups.len, user->groups.at) != 0 || setgid(user->gid) != 0 ||
	    setuid(user->uid) != 0)
		return false;
	if (*user->name) {
		setenv("USER", user->name, 1);
		setenv("LOGNAME", user->name, 1);
		setenv("HOME", user->home, 1);
	}
	/* A change of user makes a process untraceable until its exec, which would be too late. */
	prctl(PR_SET_DUMPABLE, 1);
	return true;
}

/* The link carries an errno to the parent twice: after the change of user, and if exec fails. */
static _Noreturn void be_child(int link, char *const argv[], const struct tk_user *user)
{
	int code = !user || become(user) ? 0 : errno;
	char go;

	if (send(link, &code, sizeof(code), MSG_NOSIGNAL) > 0 && !code &&
	    TEMP_FAILURE_RETRY(read(link, &go, 1)) == 1) {
		execvp(argv[0], argv);
		code = errno;
		send(link, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

static int receive_code(int link)
{
	int code = 0;

	return TEMP_FAILURE_RETRY(read(link, &code, sizeof(code))) == sizeof(code) ? code : 0;
}

bool tk_child_prepare(struct tk_child *child, char *const argv[], const struct tk_user *user,
                      struct tk_error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return tk_fail(err, errno, "cannot start %s", argv[0]);
	tk_auto_close int ours = ends[0];
	tk_auto_close int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return tk_fail(err, errno, "cannot start %s", argv[0]);
	if (pid == 0) {
		close(ours);
		be_child(theirs, argv, user);
	}
	tk_close(&theirs);
	*child = (struct tk_child){ .pid = pid, .link = tk_move_fd(&ours), .command = argv[0] };
	int code = receive_code(child->link);
	if (!code)
		return true;
	tk_child_wait(child, NULL);
	tk_error_set(err, code, "cannot run %s as another user", argv[0]);
	tk_error_advise(err, "Only root can: run takibi with sudo, or leave out --user.");
	return false;
}

bool tk_child_run(struct tk_child *child, struct tk_error *err)
{
	send(child->link, "", 1, MSG_NOSIGNAL);
	int code = receive_code(child->link);

	tk_close(&child->link);
	return !code || tk_fail(err, code, "cannot run %s", child->command);
}

int tk_child_wait(struct tk_child *child, struct rusage *usage)
{
	int status = 0;

	if (!child->pid)
		return 0;
	tk_close(&child->link);
	TEMP_FAILURE_RETRY(wait4(child->pid, &status, 0, usage));
	child->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

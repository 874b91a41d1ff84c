#include "process/launch.h"

#include <grp.h>
#if TK_STATIC
#include <nss.h>
#endif
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/util.h"

#define MAX_GROUPS 65536

static bool parse_id(const char *text, unsigned *id, const char **rest)
{
	unsigned long value = strtoul(text, (char **)rest, 10);

	*id = (unsigned)value;
	return *text >= '0' && *text <= '9' && value < UINT32_MAX;
}

static bool from_account(struct tk_user *user, const struct passwd *account, struct tk_error *err)
{
	int count = MAX_GROUPS;

	user->uid = account->pw_uid;
	user->gid = account->pw_gid;
	snprintf(user->name, sizeof(user->name), "%s", account->pw_name);
	snprintf(user->home, sizeof(user->home), "%s", account->pw_dir);
	if (!tk_vec_reserve(&user->groups, MAX_GROUPS))
		return tk_fail_memory(err);
	if (getgrouplist(user->name, user->gid, user->groups.at, &count) > 0)
		user->groups.len = (size_t)count;
	return true;
}

bool tk_user_find(struct tk_user *user, const char *name, struct tk_error *err)
{
	const char *rest;
#if TK_STATIC
	/* Any other source of names would be loaded from a libc that need not be ours. */
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
#endif
	bool is_number = parse_id(name, &user->uid, &rest);

	if (is_number && *rest == ':' && parse_id(rest + 1, &user->gid, &rest) && !*rest)
		return true;
	is_number = is_number && !*rest;
	const struct passwd *account = is_number ? getpwuid(user->uid) : getpwnam(name);
	if (account)
		return from_account(user, account, err);
	user->gid = user->uid;
	return is_number || tk_fail(err, 0, "there is no user called '%s'", name);
}

void tk_user_clear(struct tk_user *user)
{
	tk_vec_clear(&user->groups);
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

/* The protocol is that of HotSpot's os/posix/attachListener_posix.cpp. */
#include "source/alloc/jvm_attach.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "process/root.h"
#include "process/thread.h"

#define PATIENCE_NS (10 * TK_SECOND)
#define NAP_MS 2
#define NAME_SIZE 64

struct tk_jvm_attach {
	pid_t pid;
	pid_t inner_pid;
	const struct tk_alloc_options *options;
	bool hooks_malloc;
	uid_t uid;
	gid_t gid;
	int tmp_fd; /* of its /tmp */
	uint64_t deadline_ns;
	pthread_t thread;
	_Atomic bool gives_up;
	_Atomic bool is_done;
	struct tk_alloc_ring *ring;
	struct tk_error err;
};

/* Waits a moment, or until fd is readable. False when it is time to give up. */
static bool may_go_on(const struct tk_jvm_attach *attach, int fd)
{
	poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, NAP_MS);
	return !attach->gives_up && tk_now_ns() < attach->deadline_ns;
}

/* The bare calls change only this thread. */
static bool become_its_user(const struct tk_jvm_attach *attach, struct tk_error *err)
{
	if (geteuid() == attach->uid && getegid() == attach->gid)
		return true;
	syscall(SYS_setgroups, 0, NULL);
	return (syscall(SYS_setresgid, -1, attach->gid, -1) == 0 &&
	        syscall(SYS_setresuid, -1, attach->uid, -1) == 0) ||
	       tk_fail(err, 0,
	               "it runs as another user or group\nRun takibi as that one, or with sudo.");
}

static void path_in_tmp(const struct tk_jvm_attach *attach, const char *name,
                        struct sockaddr_un *address)
{
	address->sun_family = AF_UNIX;
	snprintf(address->sun_path, sizeof(address->sun_path), "/proc/thread-self/fd/%d/%s",
	         attach->tmp_fd, name);
}

/* -1 unless the JVM itself answers. */
static int connect_to_jvm(const struct tk_jvm_attach *attach)
{
	tk_auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	struct ucred peer;
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), ".java_pid%d", attach->inner_pid);
	path_in_tmp(attach, name, &address);
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	               getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ==
	                   0 &&
	               peer.pid == attach->pid
	           ? tk_move_fd(&fd)
	           : -1;
}

/* Until then SIGQUIT would kill it, or go unheard. */
static bool handles_quit(pid_t pid)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	char name[TK_THREAD_NAME_SIZE];
	struct tk_stat stat;

	if (!tk_read_process_stat(pid, &stat) || !(stat.caught_signals >> (SIGQUIT - 1) & 1))
		return false;
	tk_proc_threads(pid, &tids);
	for (size_t i = 0; i < tids.len; i++) {
		tk_proc_thread_name(tids.at[i], name);
		if (strcmp(name, "Signal Dispatch") == 0)
			return true;
	}
	return false;
}

/* A JVM starts to listen when it gets SIGQUIT and finds this file. Without the file it would print
 * its threads, so that is waited out even when we give up. */
static int wake_and_connect(const struct tk_jvm_attach *attach, struct tk_error *err)
{
	char name[NAME_SIZE];
	int fd;

	while ((fd = connect_to_jvm(attach)) < 0 && !handles_quit(attach->pid)) {
		if (!may_go_on(attach, -1))
			return tk_fail(err, 0, "it neither listens for tools nor handles SIGQUIT") - 1;
	}
	if (fd >= 0)
		return fd;
	snprintf(name, sizeof(name), ".attach_pid%d", attach->inner_pid);
	unlinkat(attach->tmp_fd, name, 0);
	tk_auto_close int trigger =
		openat(attach->tmp_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (trigger < 0)
		return tk_fail(err, errno, "cannot write to its /tmp") - 1;
	for (bool is_there = kill(attach->pid, SIGQUIT) == 0;
	     is_there && (fd = connect_to_jvm(attach)) < 0 && tk_now_ns() < attach->deadline_ns;
	     is_there = !tk_proc_has_exited(attach->pid))
		may_go_on(attach, -1);
	unlinkat(attach->tmp_fd, name, 0);
	if (fd < 0)
		tk_error_set(err, 0, "it did not answer");
	return fd;
}

/* It stays until the JVM exits, since that keeps it loaded, and its stacks pass through it. */
static bool place_agent(const struct tk_jvm_attach *attach, const char *name, struct tk_error *err)
{
	struct tk_reader agent = attach->options->jvm_agent;
	struct stat file;

	if (fstatat(attach->tmp_fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
	    file.st_uid == attach->uid && !(file.st_mode & (S_IWGRP | S_IWOTH)) &&
	    file.st_size == (off_t)agent.len)
		return true;
	unlinkat(attach->tmp_fd, name, 0);
	tk_auto_close int fd =
		openat(attach->tmp_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
	return (fd >= 0 && tk_write_all(fd, agent.data, agent.len)) ||
	       tk_fail(err, errno, "cannot write /tmp/%s", name);
}

/* Returns the last line of its answer. */
static const char *ask_to_load(const struct tk_jvm_attach *attach, int fd,
                               const struct tk_hook_config *config, struct tk_buffer *text)
{
	char part[256];
	ssize_t got;

	tk_buffer_printf(text, "1%cload%c%s.so%ctrue%c", 0, 0, config->address, 0, 0);
	tk_hook_config_add(config, text);
	tk_buffer_add(text, "", 1);
	send(fd, text->data, text->len, MSG_NOSIGNAL);
	text->len = 0;
	while (text->len < sizeof(part) * 4 && (got = read(fd, part, sizeof(part))) &&
	       (got > 0 || (errno == EAGAIN && may_go_on(attach, fd))))
		tk_buffer_add(text, part, (size_t)TK_MAX(got, 0));
	while (text->len && text->data[text->len - 1] == '\n')
		text->len--;
	const char *last = strrchr(tk_buffer_string(text), '\n');
	return last ? last + 1 : tk_buffer_string(text);
}

static bool load_agent(struct tk_jvm_attach *attach, struct tk_error *err)
{
	struct tk_reader agent = attach->options->jvm_agent;
	tk_auto(tk_listener_close) struct tk_listener listener = TK_LISTENER_CLOSED;
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	tk_auto_close int fd = wake_and_connect(attach, err);
	struct sockaddr_un address;
	char name[NAME_SIZE];
	pid_t pid;

	int len = snprintf(name, sizeof(name), ".takibi_pid%d-%08x.so", attach->inner_pid,
	                   tk_crc32(0, agent.data, agent.len));
	if (fd < 0 || !place_agent(attach, name, err))
		return false;
	name[len - (int)strlen(".so")] = '\0';
	path_in_tmp(attach, name, &address);
	unlinkat(attach->tmp_fd, name, 0);
	if (!tk_listener_open(&listener, attach->options->interval, address.sun_path, err))
		return false;
	listener.config.uid = UINT64_MAX;
	listener.config.patches = attach->hooks_malloc;
	snprintf(listener.config.address, sizeof(listener.config.address), "/tmp/%s", name);
	const char *answer = ask_to_load(attach, fd, &listener.config, &text);
	unlinkat(attach->tmp_fd, name, 0);
	if ((attach->ring = tk_listener_take(&listener, &pid)))
		return true;
	name[strlen(name)] = '.';
	unlinkat(attach->tmp_fd, name, 0);
	return tk_fail(err, 0, "it did not load takibi's agent from its /tmp, and said: %s", answer);
}

static void *run(void *argument)
{
	struct tk_jvm_attach *attach = argument;

	if (become_its_user(attach, &attach->err))
		load_agent(attach, &attach->err);
	attach->is_done = true;
	return NULL;
}

struct tk_jvm_attach *tk_jvm_attach_start(pid_t pid, const struct tk_alloc_options *options,
                                          bool hooks_malloc, struct tk_error *err)
{
	tk_auto(tk_root_close) struct tk_root root = { -1, -1 };
	tk_auto_close int tmp_fd =
		tk_root_open(&root, tk_proc_live_thread(pid))
			? openat(root.fd, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
			: -1;
	tk_auto_free struct tk_jvm_attach *attach = tmp_fd < 0 ? NULL : malloc(sizeof(*attach));

	if (!attach) {
		tk_error_set(err, errno, "cannot open its /tmp");
		return NULL;
	}
	*attach = (struct tk_jvm_attach){ pid,      tk_proc_inner_id(pid),
		                              options,  hooks_malloc,
		                              root.uid, root.gid,
		                              tmp_fd,   tk_now_ns() + PATIENCE_NS };
	int code = pthread_create(&attach->thread, NULL, run, attach);
	if (code) {
		tk_error_set(err, code, "cannot start a thread");
		return NULL;
	}
	tk_move_fd(&tmp_fd);
	return tk_move(attach);
}

void tk_jvm_attach_free(struct tk_jvm_attach *attach)
{
	if (!attach)
		return;
	attach->gives_up = true;
	pthread_join(attach->thread, NULL);
	if (attach->ring)
		tk_ring_release(attach->ring);
	close(attach->tmp_fd);
	free(attach);
}

bool tk_jvm_attach_is_done(const struct tk_jvm_attach *attach)
{
	return attach->is_done;
}

struct tk_alloc_ring *tk_jvm_attach_take(struct tk_jvm_attach *attach, struct tk_error *err)
{
	*err = attach->err;
	return tk_move(attach->ring);
}

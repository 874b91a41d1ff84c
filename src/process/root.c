#include "process/root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "process/procfs.h"

#define MOST_GROUPS 256
#define MOST_LINKS 40
#define DEEPEST_WALK 128

bool tk_root_open(struct tk_root *root, pid_t pid)
{
	tk_auto_close int fd = tk_proc_open(pid, "root", O_PATH | O_DIRECTORY);
	tk_auto_close int namespace_fd = tk_proc_open(pid, "ns/mnt", O_PATH);
	struct stat folder;
	struct stat namespace = { 0 };
	struct tk_proc_status status;

	if (fd < 0 || fstat(fd, &folder) != 0 || !tk_proc_status(pid, &status))
		return false;
	if (namespace_fd >= 0)
		fstat(namespace_fd, &namespace);
	*root = (struct tk_root){
		.fd = tk_move_fd(&fd),
		.namespace_fd = tk_move_fd(&namespace_fd),
		.device = folder.st_dev,
		.inode = folder.st_ino,
		.mount_namespace = namespace.st_ino,
		.uid = status.uid,
		.gid = status.gid,
	};
	return true;
}

void tk_root_close(struct tk_root *root)
{
	tk_close(&root->fd);
	tk_close(&root->namespace_fd);
}

bool tk_root_same(const struct tk_root *a, const struct tk_root *b)
{
	return tk_root_same_files(a, b) && a->uid == b->uid && a->gid == b->gid;
}

bool tk_root_same_files(const struct tk_root *a, const struct tk_root *b)
{
	return a->device == b->device && a->inode == b->inode &&
	       a->mount_namespace == b->mount_namespace;
}

bool tk_root_is_ours(const struct tk_root *root)
{
	struct tk_root own;

	if (!tk_root_open(&own, tk_proc_live_thread(getpid())))
		return false;
	tk_root_close(&own);
	return tk_root_same_files(root, &own);
}

int tk_reopen_regular(int path_fd)
{
	tk_auto_close int owned = path_fd;
	struct stat file;
	char path[64];

	if (owned < 0 || fstat(owned, &file) != 0 || !S_ISREG(file.st_mode))
		return -1;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", owned);
	/* Without O_NONBLOCK, a lease on the file would hold us up. */
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int tk_open_regular(const char *path)
{
	return tk_reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

/* The folders from a root down to where a walk has come. ".." goes back along them, and never asks
 * the kernel, so a folder that is moved meanwhile cannot lead out of the root. */
struct walk {
	int fds[DEEPEST_WALK];
	size_t depth;
};

static void walk_back(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->fds[walk->depth--]);
}

/* Puts the link's text in place of all that comes before `rest` in the path. */
static bool splice_link(int link_fd, char path[PATH_MAX], const char *rest)
{
	char text[PATH_MAX];
	ssize_t len = readlinkat(link_fd, "", text, sizeof(text));

	if (len <= 0 || (size_t)len + 1 + strlen(rest) >= sizeof(text))
		return false;
	snprintf(text + len, sizeof(text) - (size_t)len, "/%s", rest);
	memcpy(path, text, strlen(text) + 1);
	return true;
}

/* What openat2 does with RESOLVE_IN_ROOT. That call is missing before Linux 5.6, and systemd
 * refuses it to a unit with DynamicUser or RestrictSUIDSGID. */
static int walk_in_root(int root_fd, const char *wanted)
{
	struct walk walk = { { root_fd } };
	char path[PATH_MAX];
	bool ok = snprintf(path, sizeof(path), "%s", wanted) < PATH_MAX;
	int links = 0;

	for (char *rest = path, *part; ok && (part = strsep(&rest, "/"));) {
		struct stat file;

		if (strcmp(part, "..") == 0)
			walk_back(&walk, walk.depth - !!walk.depth);
		if (!*part || strcmp(part, ".") == 0 || strcmp(part, "..") == 0)
			continue;
		tk_auto_close int fd = openat(walk.fds[walk.depth], part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		ok = fd >= 0 && fstat(fd, &file) == 0 && walk.depth + 1 < DEEPEST_WALK;
		if (ok && !S_ISLNK(file.st_mode)) {
			walk.fds[++walk.depth] = tk_move_fd(&fd);
		} else if (ok && (ok = ++links <= MOST_LINKS && splice_link(fd, path, rest ?: ""))) {
			rest = path;
			walk_back(&walk, *path == '/' ? 0 : walk.depth);
		}
	}
	int found = ok && walk.depth ? walk.fds[walk.depth--] : -1;
	walk_back(&walk, 0);
	return found;
}

int tk_root_open_file(const struct tk_root *root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd = (int)syscall(SYS_openat2, root->fd, path, &how, sizeof(how));

	if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		fd = walk_in_root(root->fd, path);
	return tk_reopen_regular(fd);
}

/* Its path is as its own mount namespace has it, and each folder on that must let everyone in. */
int tk_root_open_public(const struct tk_root *root, const char *path)
{
	tk_auto_close int fd = tk_root_open_file(root, path);
	struct tk_path top;
	struct tk_path real;
	struct stat file;

	if (fd < 0 || fstat(fd, &file) != 0 || !(file.st_mode & S_IROTH))
		return -1;
	size_t top_len = strlen(tk_path_of(root->fd, &top));
	if (!top_len || strncmp(tk_path_of(fd, &real), top.text, top_len) != 0)
		return -1;
	char *inside = real.text + top_len + (top_len > 1);
	for (char *slash; (slash = strrchr(inside, '/'));) {
		*slash = '\0';
		if (fstatat(root->fd, inside, &file, AT_SYMLINK_NOFOLLOW) != 0 || !(file.st_mode & S_IXOTH))
			return -1;
	}
	return tk_move_fd(&fd);
}

/* The file system ids belong to the calling thread alone, and so do the groups of the bare call. */
static int open_as_target(const void *context, const char *path)
{
	const struct tk_root *root = context;
	gid_t groups[MOST_GROUPS];

	if (geteuid() != 0 || root->uid == 0)
		return tk_root_open_file(root, path);
	int count = getgroups(MOST_GROUPS, groups);
	if (count < 0 || (count && syscall(SYS_setgroups, 0, NULL) != 0))
		return tk_root_open_public(root, path);
	gid_t gid = (gid_t)setfsgid(root->gid);
	uid_t uid = (uid_t)setfsuid(root->uid);
	/* Neither call tells of its failure, as without CAP_SETUID. */
	bool has_changed =
		(uid_t)setfsuid(root->uid) == root->uid && (gid_t)setfsgid(root->gid) == root->gid;
	int fd = (has_changed ? tk_root_open_file : tk_root_open_public)(root, path);
	setfsuid(uid);
	setfsgid(gid);
	if (count)
		syscall(SYS_setgroups, count, groups);
	return fd;
}

struct tk_opener tk_root_opener(const struct tk_root *root)
{
	return (struct tk_opener){ open_as_target, root };
}

static int open_as_stranger(const void *root, const char *path)
{
	return (geteuid() ? tk_root_open_file : tk_root_open_public)(root, path);
}

struct tk_opener tk_root_strangers_opener(const struct tk_root *root)
{
	return (struct tk_opener){ open_as_stranger, root };
}

static int open_on_host(const void *context, const char *path)
{
	(void)context;
	return tk_open_regular(path);
}

struct tk_opener tk_host_opener(void)
{
	return (struct tk_opener){ open_on_host, NULL };
}

#include "process/source_file.h"

#include <fcntl.h>
#include <limits.h>

bool tk_root_open_other(struct tk_root *root, pid_t pid)
{
	if (!tk_root_open(root, pid))
		return false;
	if (!tk_root_is_ours(root))
		return true;
	tk_root_close(root);
	return false;
}

/* Another tool's file does not say whose processes it has. Without root they were likely ours. */
static int open_with_rights(struct tk_root root, struct tk_rights rights, const char *path)
{
	uid_t own = geteuid();

	root.uid = rights.uid;
	root.gid = rights.gid;
	if (rights.users == TK_USERS_ONE ? !own || !rights.uid || rights.uid == own
	                                 : rights.users == TK_USERS_UNKNOWN && own)
		return tk_root_opener(&root).open(&root, path);
	return tk_root_open_public(&root, path);
}

/* The JVM knows a file only by its package. */
static int open_in_root(struct tk_root root, struct tk_rights rights, const char *path)
{
	static const char *const folders[] = { "", "src/main/java/", "src/" };

	if (*path == '/')
		return open_with_rights(root, rights, path);
	tk_auto_free char *here = getcwd(NULL, 0);
	int fd = -1;
	for (size_t i = 0; here && fd < 0 && i < TK_COUNT(folders); i++) {
		char whole[3 * PATH_MAX];

		snprintf(whole, sizeof(whole), "%s/%s%s", here, folders[i], path);
		fd = open_with_rights(root, rights, whole);
	}
	return fd;
}

int tk_open_source_file(const struct tk_root *other_root, struct tk_rights rights, const char *path)
{
	if (rights.roots != (other_root ? TK_ROOTS_ONE_OTHER : TK_ROOTS_RECORDERS))
		return -1;
	if (other_root)
		return open_in_root(*other_root, rights, path);
	tk_auto_close int own_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return open_in_root((struct tk_root){ own_fd }, rights, path);
}

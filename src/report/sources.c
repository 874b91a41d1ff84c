#include "report/sources.h"

#include <fcntl.h>
#include <limits.h>

#include "profile/rights.h"

void tk_source_places_clear(struct tk_source_places *places)
{
	tk_vec_clear(&places->folders);
	if (places->has_root)
		tk_root_close(&places->root);
	places->has_root = false;
}

void tk_source_places_enter(struct tk_source_places *places, pid_t pid)
{
	places->has_root = tk_root_open(&places->root, pid);
	if (places->has_root && tk_root_is_ours(&places->root)) {
		tk_root_close(&places->root);
		places->has_root = false;
	}
}

/* A checkout is seldom where the program was built or run, so it tries ever shorter ends of the
 * path. No link leads out of the folder. */
static int open_in_folder(const char *folder, const char *path)
{
	tk_auto_close int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = -1;

	for (const char *end = path; fd < 0 && end; end = strchr(end + 1, '/'))
		fd = tk_root_open_file(&(struct tk_root){ folder_fd }, end);
	return fd;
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

static int open_source(const void *context, const struct tk_profile *profile, const char *path)
{
	const struct tk_source_places *places = context ?: &(struct tk_source_places){ 0 };
	struct tk_rights rights = tk_profile_rights(profile);
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < places->folders.len; i++)
		fd = open_in_folder(places->folders.at[i], path);
	if (fd >= 0 || rights.roots != (places->has_root ? TK_ROOTS_ONE_OTHER : TK_ROOTS_RECORDERS))
		return fd;
	if (places->has_root)
		return open_in_root(places->root, rights, path);
	tk_auto_close int own_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return open_in_root((struct tk_root){ own_fd }, rights, path);
}

struct tk_source_finder tk_source_places_finder(const struct tk_source_places *places)
{
	return (struct tk_source_finder){ places && places->is_off ? NULL : open_source, places };
}

#include "process/cgroup.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/text.h"
#include "base/util.h"
#include "process/thread.h"

#define MOUNTS "/sys/fs/cgroup"
#define MAX_DEPTH 32

/* Version 2 alone, version 2 beside version 1, and the usual hierarchies of version 1. */
static const char *const hierarchies[] = { "", "/unified", "/pids", "/systemd", "/cpu", "/memory" };

static bool add_members(const char *folder, tk_pids *pids, int depth)
{
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer list = { 0 };

	tk_buffer_printf(&path, "%s/cgroup.procs", folder);
	if (!tk_buffer_add_file(&list, tk_buffer_string(&path)))
		return false;
	for (char *rest = (char *)tk_buffer_string(&list), *line;
	     list.len && (line = strsep(&rest, "\n"));) {
		pid_t pid = (pid_t)strtol(line, NULL, 10); /* 0 for one outside our PID namespace */

		if (pid > 0 && !tk_vec_push(pids, pid))
			return false;
	}
	DIR *listing = depth < MAX_DEPTH ? opendir(folder) : NULL;
	for (struct dirent *entry; listing && (entry = readdir(listing));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0)
			continue;
		path.len = 0;
		tk_buffer_printf(&path, "%s/%s", folder, entry->d_name);
		add_members(tk_buffer_string(&path), pids, depth + 1);
	}
	if (listing)
		closedir(listing);
	return true;
}

bool tk_cgroup_processes(const struct tk_cgroup *cgroup, tk_pids *pids)
{
	return add_members(cgroup->folder, pids, 0);
}

/* With a pid, the cgroup must hold it. */
static bool try_folder(struct tk_cgroup *cgroup, const char *mount, const char *hierarchy,
                       const char *path, pid_t pid)
{
	tk_auto(tk_vec_clear) tk_pids members = { 0 };
	int len = snprintf(cgroup->folder, sizeof(cgroup->folder), "%s%s%s%s", mount, hierarchy,
	                   *mount && *path != '/' ? "/" : "", path);

	return len < PATH_MAX && tk_cgroup_processes(cgroup, &members) &&
	       (!pid || tk_pids_has(&members, pid));
}

static bool try_hierarchies(struct tk_cgroup *cgroup, const char *path, pid_t pid)
{
	for (size_t i = 0; i < TK_COUNT(hierarchies); i++) {
		if (try_folder(cgroup, MOUNTS, hierarchies[i], path, pid))
			return true;
	}
	return false;
}

bool tk_cgroup_find(struct tk_cgroup *cgroup, const char *path, struct tk_error *err)
{
	if (*path && (try_folder(cgroup, "", "", path, 0) || try_hierarchies(cgroup, path, 0)))
		return true;
	tk_error_set(err, 0, "there is no cgroup '%s'", path);
	tk_error_advise(err, "Give a folder under " MOUNTS ", or a path from /proc/PID/cgroup.");
	return false;
}

/* A line is ID:CONTROLLERS:PATH. */
bool tk_cgroup_around(struct tk_cgroup *cgroup, pid_t pid, const char *word)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	if (!*word || !tk_proc_read(pid, "cgroup", &file) || !*tk_buffer_string(&file))
		return false;
	for (char *rest = (char *)file.data, *line; (line = strsep(&rest, "\n"));) {
		char *path = strchr(line, '/');
		char *found = path ? strstr(path, word) : NULL;

		if (!found)
			continue;
		*strchrnul(found, '/') = '\0';
		if (try_hierarchies(cgroup, path, pid))
			return true;
	}
	return false;
}

/* Without a limit, version 2 says "max" and version 1 says -1. A container has its own cgroup at
 * the mount, whatever the path says, and the search ends there. */
static int open_limited_above(const char *mount, char *path, const char *limit_name)
{
	char file[PATH_MAX + 64];

	for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
		*end = '\0';
		snprintf(file, sizeof(file), "%s%s/%s", mount, path, limit_name);
		if (tk_read_setting(file, 0) <= 0)
			continue;
		snprintf(file, sizeof(file), "%s%s/cpu.stat", mount, path);
		return open(file, O_RDONLY | O_CLOEXEC);
	}
	return -1;
}

int tk_cgroup_open_limited(pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };
	int fd = -1;

	if (!tk_proc_read(pid, "cgroup", &file) || !*tk_buffer_string(&file))
		return -1;
	for (char *rest = (char *)file.data, *line; fd < 0 && (line = strsep(&rest, "\n"));) {
		char *path = strchr(line, '/');

		if (path && tk_starts_with(line, "0::"))
			fd = open_limited_above(MOUNTS, path, "cpu.max");
		else if (path && (strstr(line, ":cpu:") || strstr(line, ":cpu,")))
			fd = open_limited_above(MOUNTS "/cpu", path, "cpu.cfs_quota_us");
	}
	return fd;
}

uint64_t tk_cgroup_throttled_ns(int stat_fd)
{
	static const char in_us[] = "throttled_usec ";
	static const char in_ns[] = "throttled_time ";
	char text[1024];

	tk_reread(stat_fd, text, sizeof(text));
	const char *found = strstr(text, in_us);
	if (found)
		return strtoull(found + strlen(in_us), NULL, 10) * 1000;
	return (found = strstr(text, in_ns)) ? strtoull(found + strlen(in_ns), NULL, 10) : 0;
}

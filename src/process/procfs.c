#include "process/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/map.h"
#include "base/util.h"

int tk_proc_open(pid_t pid, const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

bool tk_proc_read(pid_t pid, const char *name, struct tk_buffer *out)
{
	tk_auto_close int fd = tk_proc_open(pid, name, O_RDONLY);

	out->len = 0;
	return fd >= 0 && tk_buffer_add_fd(out, fd);
}

const char *tk_proc_field(const char *text, const char *key)
{
	size_t len = strlen(key);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, len) == 0 && line[len] == ':')
			return line + len + 1 + strspn(line + len + 1, " \t");
	}
	return "";
}

/* The last of the real, effective, saved and file system ids. */
static unsigned long file_system_id(const char *ids)
{
	unsigned long id = 0;

	for (int i = 0; i < 4; i++)
		id = strtoul(ids, (char **)&ids, 10);
	return id;
}

bool tk_proc_status(pid_t pid, struct tk_proc_status *status)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	if (!tk_proc_read(pid, "status", &file))
		return false;
	const char *text = tk_buffer_string(&file);
	*status = (struct tk_proc_status){
		.state = *tk_proc_field(text, "State"),
		.pid = (pid_t)strtol(tk_proc_field(text, "Tgid"), NULL, 10),
		.parent = (pid_t)strtol(tk_proc_field(text, "PPid"), NULL, 10),
		.tracer = (pid_t)strtol(tk_proc_field(text, "TracerPid"), NULL, 10),
		.real_uid = (uid_t)strtoul(tk_proc_field(text, "Uid"), NULL, 10),
		.uid = (uid_t)file_system_id(tk_proc_field(text, "Uid")),
		.gid = (gid_t)file_system_id(tk_proc_field(text, "Gid")),
		.threads = (unsigned)strtoul(tk_proc_field(text, "Threads"), NULL, 10),
	};
	return true;
}

bool tk_proc_has_exited(pid_t pid)
{
	struct tk_proc_status status;

	return !tk_proc_status(pid, &status) || (strchr("ZX", status.state) && status.threads <= 1);
}

void tk_proc_thread_name(pid_t tid, char name[TK_THREAD_NAME_SIZE])
{
	tk_auto_close int fd = tk_proc_open(tid, "comm", O_RDONLY);
	ssize_t len = fd < 0 ? 0 : read(fd, name, TK_THREAD_NAME_SIZE);

	name[len > 0 ? len - 1 : 0] = '\0';
}

static bool list_numbers(const char *path, tk_pids *numbers)
{
	DIR *folder = opendir(path);
	bool ok = folder;

	for (struct dirent *entry; ok && (entry = readdir(folder));) {
		pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);

		ok = number <= 0 || tk_vec_push(numbers, number);
	}
	if (folder)
		closedir(folder);
	return ok;
}

bool tk_proc_threads(pid_t pid, tk_pids *tids)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

/* A thread gives up its memory early on its way out, and its size is 0 from then on. */
static bool has_memory(pid_t tid)
{
	tk_auto_close int fd = tk_proc_open(tid, "statm", O_RDONLY);
	char digit;

	return fd >= 0 && read(fd, &digit, 1) == 1 && digit != '0';
}

pid_t tk_proc_live_thread(pid_t pid)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };

	if (!has_memory(pid))
		tk_proc_threads(pid, &tids);
	for (size_t i = 0; i < tids.len; i++) {
		if (has_memory(tids.at[i]))
			return tids.at[i];
	}
	return pid;
}

bool tk_proc_all(tk_pids *pids)
{
	return list_numbers("/proc", pids);
}

bool tk_pids_has(const tk_pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->len; i++) {
		if (pids->at[i] == pid)
			return true;
	}
	return false;
}

/* The `children` file would be quicker, but kernels can be built without it. */
bool tk_proc_add_descendants(tk_pids *pids)
{
	tk_auto(tk_vec_clear) tk_pids all = { 0 };
	tk_auto(tk_vec_clear) tk_pids parents = { 0 };

	if (!tk_proc_all(&all) || !tk_vec_resize(&parents, all.len))
		return false;
	for (size_t i = 0; i < all.len; i++) {
		struct tk_proc_status status;

		if (all.at[i] != getpid() && !tk_pids_has(pids, all.at[i]) &&
		    tk_proc_status(all.at[i], &status))
			parents.at[i] = status.parent;
	}
	for (size_t known = 0; known < pids->len; known++) {
		for (size_t i = 0; i < all.len; i++) {
			if (parents.at[i] == pids->at[known] && !tk_vec_push(pids, all.at[i]))
				return false;
		}
	}
	return true;
}

bool tk_proc_read_maps(pid_t pid, struct tk_buffer *out)
{
	return tk_proc_read(tk_proc_live_thread(pid), "maps", out);
}

/* A number and the one character that ends it. */
static uint64_t parse_field(char **text, int base)
{
	uint64_t value = strtoull(*text, text, base);

	*text += **text != '\0';
	return value;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_region(char *line, struct tk_region *region)
{
	*region = (struct tk_region){ .start_mem_addr = parse_field(&line, 16) };
	region->end_mem_addr = parse_field(&line, 16);
	if (strnlen(line, 5) < 5)
		return false;
	region->is_data = line[2] != 'x';
	region->is_writable = line[1] == 'w';
	line += 5;
	region->file_off = parse_field(&line, 16);
	unsigned major = (unsigned)parse_field(&line, 16);
	region->device = makedev(major, (unsigned)parse_field(&line, 16));
	region->inode = parse_field(&line, 10);
	region->path = line + strspn(line, " ");
	return region->start_mem_addr < region->end_mem_addr;
}

bool tk_proc_next_mapping(char **text, struct tk_region *region)
{
	for (char *line; (line = strsep(text, "\n"));) {
		if (parse_region(line, region))
			return true;
	}
	return false;
}

bool tk_proc_is_ours(void)
{
	char own[32] = "";

	return readlink("/proc/self", own, sizeof(own) - 1) > 0 && strtol(own, NULL, 10) == getpid();
}

long tk_read_setting(const char *path, long otherwise)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	return tk_buffer_add_file(&file, path) ? strtol(tk_buffer_string(&file), NULL, 10) : otherwise;
}

pid_t tk_proc_inner_id(pid_t tid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (!tk_proc_read(tid, "status", &text))
		return 0;
	const char *ids = tk_proc_field(tk_buffer_string(&text), "NSpid");
	const char *last = memrchr(ids, '\t', strcspn(ids, "\n"));
	return (pid_t)strtol(last ?: ids, NULL, 10) ?: tid;
}

#include "process/container.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define HEX "0123456789abcdef"
#define PATIENCE_NS (15 * TK_SECOND)
#define GLANCE_MS 5

/* A helper that it leaves behind can keep the pipe open, and it can close that and still hang. */
static bool hear_out(pid_t pid, int output, struct tk_buffer *out)
{
	struct pollfd pipe = { output, POLLIN, 0 };
	uint64_t until_ns = tk_now_ns() + PATIENCE_NS;
	int status = -1;

	for (bool has_ended = false; tk_now_ns() < until_ns;) {
		char bytes[4096];
		ssize_t got =
			poll(&pipe, 1, has_ended ? 0 : GLANCE_MS) > 0 ? read(output, bytes, sizeof(bytes)) : -1;

		if (got > 0)
			tk_buffer_add(out, bytes, (size_t)got);
		else if (has_ended)
			return status == 0;
		else
			has_ended = waitpid(pid, &status, WNOHANG) != 0;
		pipe.fd = got ? pipe.fd : -1;
	}
	if (waitpid(pid, &status, WNOHANG) == 0 && kill(pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return false;
}

bool tk_container_ask(const char *const argv[], struct tk_buffer *out)
{
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return false;
	tk_auto_close int output = ends[0];
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	int code = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (code)
		return false;
	return hear_out(pid, output, out);
}

/* podman's monitor has the id too, but is outside. */
const char *tk_container_id_in(const char *cgroups)
{
	const char *found = NULL;

	for (const char *at = cgroups; *at; at += TK_MAX(strspn(at, HEX), 1)) {
		if (strspn(at, HEX) == TK_FULL_ID_LEN &&
		    !(at - cgroups >= 7 && tk_starts_with(at - 7, "conmon-")))
			found = at;
	}
	return found;
}

void tk_container_names_load(struct tk_container_names *names)
{
	static const char *const engines[] = { "podman", "docker", "nerdctl" };

	for (size_t i = 0; i < TK_COUNT(engines); i++)
		tk_container_ask((const char *[]){ engines[i], "ps", "--no-trunc", "--format",
		                                   "{{.ID}} {{.Names}}", NULL },
		                 &names->listing);
}

void tk_container_names_clear(struct tk_container_names *names)
{
	tk_buffer_clear(&names->listing);
	tk_strings_clear(&names->labels);
	tk_map_clear(&names->from_files);
}

static bool shares_our_pid_namespace(pid_t pid)
{
	tk_auto_close int fd = tk_proc_open(pid, "ns/pid", O_PATH);
	struct stat ours;
	struct stat theirs;

	return fd < 0 || fstat(fd, &theirs) != 0 || stat("/proc/self/ns/pid", &ours) != 0 ||
	       ours.st_ino == theirs.st_ino;
}

/* runc names a cgroup after its container. Sandboxes have PID namespaces too, but no cgroup. */
static const char *plain_name(pid_t pid, const char *cgroups, size_t *len)
{
	const char *line = strstr(cgroups, ":pids:") ?: strstr(cgroups, "0::");
	struct tk_proc_status status;
	tk_auto(tk_buffer_clear) struct tk_buffer outer = { 0 };

	*len = 0;
	if (!line || shares_our_pid_namespace(pid))
		return "";
	for (int steps = 0;
	     steps < 64 && !shares_our_pid_namespace(pid) && tk_proc_status(pid, &status); steps++)
		pid = status.parent;
	if (tk_proc_read(pid, "cgroup", &outer) && strcmp(tk_buffer_string(&outer), cgroups) == 0)
		return "";
	const char *end = strchrnul(line, '\n');
	const char *slash = memrchr(line, '/', (size_t)(end - line));
	*len = slash ? (size_t)(end - slash - 1) : 0;
	return end - *len;
}

const char *tk_container_name(struct tk_container_names *names, const char *id, size_t *len)
{
	*len = TK_SHORT_ID_LEN;
	for (const char *line = tk_buffer_string(&names->listing); *line;
	     line += strcspn(line, "\n"), line += *line == '\n') {
		const char *space = line + strcspn(line, " \n");

		if (strncmp(line, id, TK_SHORT_ID_LEN) == 0 && *space == ' ') {
			*len = strcspn(space + 1, ",\n");
			return space + 1;
		}
	}
	return id;
}

/* A label's id, or 0. The files are read once for each container. */
static uint32_t label_from_files(struct tk_container_names *names, const char *id)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	uint64_t key = tk_hash_bytes(id, TK_FULL_ID_LEN);
	uint32_t label = 0;

	if (tk_map_get(&names->from_files, key))
		return (uint32_t)tk_map_get(&names->from_files, key) - 1;
	if (tk_container_name_from_files(id, &name))
		label = tk_strings_intern(&names->labels, tk_buffer_string(&name), name.len);
	tk_map_put(&names->from_files, key, label + 1);
	return label;
}

void tk_container_names_load_files(struct tk_container_names *names)
{
	tk_auto(tk_vec_clear) tk_pids pids = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };

	tk_proc_all(&pids);
	for (size_t i = 0; i < pids.len; i++) {
		const char *id = tk_proc_read(pids.at[i], "cgroup", &cgroups)
		                     ? tk_container_id_in(tk_buffer_string(&cgroups))
		                     : NULL;
		size_t count = names->from_files.len;
		uint32_t label = id ? label_from_files(names, id) : 0;

		if (label && names->from_files.len > count)
			tk_buffer_printf(&names->listing, "%.*s %s\n", TK_FULL_ID_LEN, id,
			                 tk_strings_get(&names->labels, label));
	}
}

const char *tk_container_label(struct tk_container_names *names, pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };
	size_t len;

	if (!tk_proc_read(pid, "cgroup", &cgroups))
		return NULL;
	const char *label = tk_container_id_in(tk_buffer_string(&cgroups));
	uint32_t known = label ? label_from_files(names, label) : 0;
	if (known)
		return tk_strings_get(&names->labels, known);
	if (label)
		label = tk_container_name(names, label, &len);
	else
		label = plain_name(pid, tk_buffer_string(&cgroups), &len);
	return tk_strings_get(&names->labels, tk_strings_intern(&names->labels, label, len));
}

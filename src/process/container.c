#include "process/container.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json_value.h"
#include "base/text.h"
#include "base/util.h"

#define HEX "0123456789abcdef"
#define ID_LEN 64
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

/* Adds what the command prints. False if it is missing, fails or hangs. */
static bool ask(const char *const argv[], struct tk_buffer *out)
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

/* The answer is "PID ID". */
static bool ask_for_container(struct tk_container *container, const char *const argv[])
{
	tk_auto(tk_buffer_clear) struct tk_buffer answer = { 0 };
	char *id;

	if (!ask(argv, &answer))
		return false;
	container->init = (pid_t)strtol(tk_buffer_string(&answer), &id, 10);
	id += strspn(id, " ");
	snprintf(container->id, sizeof(container->id), "%.*s", (int)strcspn(id, "\n"), id);
	return *container->id;
}

static bool ask_engine(struct tk_container *container, const char *engine, const char *name)
{
	return ask_for_container(container,
	                         (const char *[]){ engine, "container", "inspect", "--format",
	                                           "{{.State.Pid}} {{.ID}}", name, NULL });
}

static bool ask_cri(struct tk_container *container, const char *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer pattern = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer ids = { 0 };

	tk_buffer_printf(&pattern, "^%s$", name);
	if (ask((const char *[]){ "crictl", "ps", "-q", "--name", tk_buffer_string(&pattern), NULL },
	        &ids) &&
	    ids.len == ID_LEN + 1) {
		ids.len--;
		name = tk_buffer_string(&ids);
	}
	return ask_for_container(
		container, (const char *[]){ "crictl", "inspect", "-o", "go-template", "--template",
	                                 "{{.info.pid}} {{.status.id}}", name, NULL });
}

static bool ask_runc(struct tk_container *container, const char *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer state = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer pid = { 0 };

	if (!ask((const char *[]){ "runc", "state", name, NULL }, &state) ||
	    !tk_json_add_member(&pid, tk_buffer_string(&state), "pid"))
		return false;
	container->init = (pid_t)strtol(tk_buffer_string(&pid), NULL, 10);
	snprintf(container->id, sizeof(container->id), "%s", name);
	return true;
}

/* The last id in the text of a cgroup file, or NULL. podman's monitor has it too, but is outside.
 */
static const char *id_in(const char *cgroups)
{
	const char *found = NULL;

	for (const char *at = cgroups; *at; at += TK_MAX(strspn(at, HEX), 1)) {
		if (strspn(at, HEX) == ID_LEN && !(at - cgroups >= 7 && tk_starts_with(at - 7, "conmon-")))
			found = at;
	}
	return found;
}

/* For when no engine answers, as where its socket is out of reach. */
static bool search_cgroups(struct tk_container *container, const char *id_start)
{
	tk_auto(tk_vec_clear) tk_pids pids = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };

	if (strlen(id_start) < TK_SHORT_ID_LEN || !tk_proc_all(&pids))
		return false;
	for (size_t i = 0; i < pids.len; i++) {
		const char *id =
			tk_proc_read(pids.at[i], "cgroup", &cgroups) ? id_in(tk_buffer_string(&cgroups)) : NULL;

		if (id && tk_starts_with(id, id_start)) {
			container->init = pids.at[i];
			snprintf(container->id, sizeof(container->id), "%.*s", ID_LEN, id);
			return true;
		}
	}
	return false;
}

/* An engine can run on another machine or in a VM, or see another PID namespace, and then its pid
 * means nothing here. A container's id is in its cgroup's name or, if it has no cgroup, in the
 * paths of the files that the engine mounts into it. */
static bool is_here(const struct tk_container *container)
{
	static const char *const files[] = { "cgroup", "mountinfo" };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	for (size_t i = 0; container->init > 0 && i < TK_COUNT(files); i++) {
		if (tk_proc_read(container->init, files[i], &text) &&
		    strstr(tk_buffer_string(&text), container->id))
			return true;
	}
	return false;
}

static bool find_here(struct tk_container *container, const char *name, struct tk_error *err)
{
	struct tk_container told = *container;

	if (told.init <= 0 || is_here(&told) || search_cgroups(container, told.id))
		return true;
	tk_error_set(err, 0,
	             "the container '%s' is not running on this machine: its engine gives pid %d, "
	             "which is not in it here",
	             name, told.init);
	tk_error_advise(err, "With Docker Desktop or DOCKER_HOST, run takibi where the engine runs, or "
	                     "inside the container.");
	return false;
}

static bool check_running(const struct tk_container *container, const char *name,
                          struct tk_error *err)
{
	return (container->init > 0 && !tk_proc_has_exited(container->init)) ||
	       tk_fail(err, 0, "the container '%s' is not running on this machine", name);
}

bool tk_container_find(struct tk_container *container, const char *name_or_id, struct tk_error *err)
{
	const char *name = name_or_id;
	bool is_name = *name && *name != '-';

	if (is_name &&
	    (ask_engine(container, "podman", name) || ask_engine(container, "docker", name) ||
	     ask_engine(container, "nerdctl", name) || ask_cri(container, name)))
		return find_here(container, name, err) && check_running(container, name, err);
	/* runc has no daemon, and checks its pid against this machine's /proc itself. */
	if (is_name && (ask_runc(container, name) || search_cgroups(container, name)))
		return check_running(container, name, err);
	tk_error_set(err, 0, "podman, docker, nerdctl, crictl and runc know no container '%s'", name);
	tk_error_advise(err,
	                "Run takibi as the user who can see it, or give the first %d digits of its id.",
	                TK_SHORT_ID_LEN);
#if !TK_HAVE_JSON
	tk_error_advise(err,
	                "This takibi was built without json-c, and cannot read what runc answers.");
#endif
	return false;
}

void tk_container_names_load(struct tk_container_names *names)
{
	static const char *const engines[] = { "podman", "docker", "nerdctl" };

	for (size_t i = 0; i < TK_COUNT(engines); i++)
		ask((const char *[]){ engines[i], "ps", "--no-trunc", "--format", "{{.ID}} {{.Names}}",
		                      NULL },
		    &names->listing);
}

void tk_container_names_clear(struct tk_container_names *names)
{
	tk_buffer_clear(&names->listing);
	tk_strings_clear(&names->labels);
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

const char *tk_container_label(struct tk_container_names *names, pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };
	size_t len;

	if (!tk_proc_read(pid, "cgroup", &cgroups))
		return NULL;
	const char *label = id_in(tk_buffer_string(&cgroups));
	if (label)
		label = tk_container_name(names, label, &len);
	else
		label = plain_name(pid, tk_buffer_string(&cgroups), &len);
	return tk_strings_get(&names->labels, tk_strings_intern(&names->labels, label, len));
}

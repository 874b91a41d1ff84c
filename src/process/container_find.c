#include "process/container_find.h"

#include "base/json_value.h"
#include "base/text.h"
#include "base/util.h"
#include "process/container_files.h"

/* The answer is "PID ID". */
static bool ask_for_container(struct tk_container *container, const char *const argv[])
{
	tk_auto(tk_buffer_clear) struct tk_buffer answer = { 0 };
	char *id;

	if (!tk_container_ask(argv, &answer))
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
	if (tk_container_ask(
			(const char *[]){ "crictl", "ps", "-q", "--name", tk_buffer_string(&pattern), NULL },
			&ids) &&
	    ids.len == TK_FULL_ID_LEN + 1) {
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

	if (!tk_container_ask((const char *[]){ "runc", "state", name, NULL }, &state) ||
	    !tk_json_add_member(&pid, tk_buffer_string(&state), "pid"))
		return false;
	container->init = (pid_t)strtol(tk_buffer_string(&pid), NULL, 10);
	snprintf(container->id, sizeof(container->id), "%s", name);
	return true;
}

/* For when no engine answers, as where its socket is out of reach. */
static bool search_cgroups(struct tk_container *container, const char *id_start)
{
	tk_auto(tk_vec_clear) tk_pids pids = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };

	if (strlen(id_start) < TK_SHORT_ID_LEN || !tk_proc_all(&pids))
		return false;
	for (size_t i = 0; i < pids.len; i++) {
		const char *id = tk_proc_read(pids.at[i], "cgroup", &cgroups)
		                     ? tk_container_id_in(tk_buffer_string(&cgroups))
		                     : NULL;

		if (id && tk_starts_with(id, id_start)) {
			container->init = pids.at[i];
			snprintf(container->id, sizeof(container->id), "%.*s", TK_FULL_ID_LEN, id);
			return true;
		}
	}
	return false;
}

/* A pod's container goes by CONTAINER, POD, POD/CONTAINER or NAMESPACE/POD/CONTAINER. */
static bool goes_by(const char *label, const char *name)
{
	struct tk_container_place place = tk_container_place_of(label);

	if (!place.pod.len)
		return strcmp(label, name) == 0;
	return strcmp(label, name) == 0 || strcmp(place.pod.at, name) == 0 ||
	       (!tk_slice_is(place.container, "POD") &&
	        (tk_slice_is(place.container, name) || tk_slice_is(place.pod, name)));
}

/* Yields how many go by that name. With one, it is found; with several, they are listed in err. */
static size_t search_files(struct tk_container *container, const char *name, struct tk_error *err)
{
	tk_auto(tk_container_names_clear) struct tk_container_names names = { 0 };
	size_t count = 0;

	tk_container_names_load_files(&names);
	tk_error_set(err, 0, "several containers go by the name '%s'; give one of these:", name);
	if (!*tk_buffer_string(&names.listing))
		return 0;
	for (char *rest = (char *)names.listing.data, *line; (line = strsep(&rest, "\n"));) {
		char *id = strsep(&line, " ");

		if (line && goes_by(line, name) && search_cgroups(container, id)) {
			tk_error_advise(err, "%s", line);
			count++;
		}
	}
	return count;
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
	size_t count = is_name ? search_files(container, name, err) : 0;
	if (count)
		return count == 1 && check_running(container, name, err);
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

#include "process/container_files.h"

#include <dirent.h>
#include <limits.h>

#include "base/json_value.h"
#include "base/text.h"
#include "base/util.h"
#include "process/root.h"

/* The name that cAdvisor too gives the container which only holds a pod's namespaces. */
#define SANDBOX "POD"
/* Kubernetes makes the ends of names from these: see k8s.io/apimachinery/pkg/util/rand. */
#define RANDOM_CHARACTERS "bcdfghjklmnpqrstvwxz2456789"
#define HASH_CHARACTERS "bcdf456789"
#define DIGITS "0123456789"
#define RANDOM_LEN 5
#define LONGEST_GENERATED_NAME 63
#define SWARM_TASK_ID_LEN 25

/* The first process's root is the host's, also where ours is not. */
static const char *const roots[] = { "/proc/1/root", "" };

/* The keys of a pod's namespace, its name, and a container's name. */
static const char *const cri_keys[] = { "io.kubernetes.cri.sandbox-namespace",
	                                    "io.kubernetes.cri.sandbox-name",
	                                    "io.kubernetes.cri.container-name", NULL };
static const char *const kubelet_keys[] = { "io.kubernetes.pod.namespace", "io.kubernetes.pod.name",
	                                        "io.kubernetes.container.name", NULL };

static bool read_file(struct tk_buffer *text, const char *root, const char *folder, const char *id,
                      const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s/%.*s/%s", root, folder, id ? TK_FULL_ID_LEN : 0, id ?: "",
	         name);
	tk_auto_close int fd = tk_open_regular(path);
	text->len = 0;
	return fd >= 0 && tk_buffer_add_fd(text, fd);
}

/* Replaces an object's JSON with that of a member. */
static bool enter(struct tk_buffer *json, const char *key)
{
	tk_auto(tk_buffer_clear) struct tk_buffer member = { 0 };
	bool is_there = tk_json_add_member(&member, tk_buffer_string(json), key);

	tk_swap(*json, member);
	return is_there;
}

static bool add_pod(struct tk_buffer *name, struct tk_buffer *json, const char *const *keys)
{
	struct tk_buffer values[3] = { 0 };
	bool is_pod =
		tk_json_add_strings(values, tk_buffer_string(json), keys) && values[0].len && values[1].len;

	if (is_pod)
		tk_buffer_printf(name, "%s/%s/%s", tk_buffer_string(&values[0]),
		                 tk_buffer_string(&values[1]),
		                 values[2].len ? tk_buffer_string(&values[2]) : SANDBOX);
	for (size_t i = 0; i < TK_COUNT(values); i++)
		tk_buffer_clear(&values[i]);
	return is_pod;
}

/* The configuration that runc is given, by containerd, by the containerd of k3s, or by CRI-O. */
static bool from_bundle(const char *root, const char *id, struct tk_buffer *name)
{
	static const char *const places[][2] = {
		{ "/run/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json" },
		{ "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json" },
		{ "/run/containerd/io.containerd.runtime.v2.task/default", "config.json" },
		{ "/run/containers/storage/overlay-containers", "userdata/config.json" },
	};
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };

	for (size_t i = 0; i < TK_COUNT(places); i++) {
		if (read_file(&json, root, places[i][0], id, places[i][1]) && enter(&json, "annotations"))
			return add_pod(name, &json, cri_keys) || add_pod(name, &json, kubelet_keys) ||
			       tk_json_add_member(name, tk_buffer_string(&json), "nerdctl/name");
	}
	return false;
}

static bool from_docker(const char *root, const char *id, struct tk_buffer *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer folder = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer plain = { 0 };

	if (!read_file(&folder, root, "/etc/docker", NULL, "daemon.json") ||
	    !enter(&folder, "data-root"))
		tk_buffer_add_string(&folder, "/var/lib/docker");
	tk_buffer_add_string(&folder, "/containers");
	if (!read_file(&json, root, tk_buffer_string(&folder), id, "config.v2.json") ||
	    !tk_json_add_member(&plain, tk_buffer_string(&json), "Name"))
		return false;
	if (!(enter(&json, "Config") && enter(&json, "Labels") && add_pod(name, &json, kubelet_keys)))
		tk_buffer_add_string(name, tk_basename(tk_buffer_string(&plain)));
	return true;
}

/* Whatever the runtime, the kubelet links each log as POD_NAMESPACE_CONTAINER-ID.log. It does so
 * only once the container has started. */
static bool from_log_links(const char *root, const char *id, struct tk_buffer *name)
{
	char text[PATH_MAX];
	bool is_found = false;

	snprintf(text, sizeof(text), "%s/var/log/containers", root);
	DIR *folder = opendir(text);
	snprintf(text, sizeof(text), "-%.*s.log", TK_FULL_ID_LEN, id);
	for (struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
		struct tk_slice rest = tk_slice_of(entry->d_name);

		if (!tk_slice_drop_suffix(&rest, text))
			continue;
		struct tk_slice pod = tk_slice_take(&rest, '_');
		struct tk_slice namespace = tk_slice_take(&rest, '_');
		if ((is_found = rest.len))
			tk_buffer_printf(name, "%.*s/%.*s/%.*s", TK_SLICE_ARGS(namespace), TK_SLICE_ARGS(pod),
			                 TK_SLICE_ARGS(rest));
	}
	if (folder)
		closedir(folder);
	return is_found;
}

bool tk_container_name_from_files(const char *id, struct tk_buffer *name)
{
	for (size_t i = 0; i < TK_COUNT(roots); i++) {
		if (from_bundle(roots[i], id, name) || from_docker(roots[i], id, name) ||
		    from_log_links(roots[i], id, name))
			return true;
	}
	return false;
}

/* Takes off a separator and then from `least` to `most` of those characters, if it ends so. */
static bool drop_end(struct tk_slice *name, char separator, const char *characters, size_t least,
                     size_t most)
{
	size_t count = 0;

	while (count < name->len && strchr(characters, name->at[name->len - 1 - count]))
		count++;
	if (count < least || count > most || count + 1 >= name->len ||
	    name->at[name->len - 1 - count] != separator)
		return false;
	name->len -= count + 1;
	return true;
}

/* A Deployment's pod is NAME-HASH-RANDOM, a CronJob's NAME-MINUTES-RANDOM, a DaemonSet's and a
 * Job's NAME-RANDOM, and a StatefulSet's NAME-NUMBER. A long name is cut before the random part. */
static struct tk_slice workload_of(struct tk_slice pod)
{
	struct tk_slice name = pod;
	bool may_be_cut = pod.len == LONGEST_GENERATED_NAME;

	if (!drop_end(&name, '-', RANDOM_CHARACTERS, RANDOM_LEN, RANDOM_LEN)) {
		if (drop_end(&name, '-', DIGITS, 1, RANDOM_LEN) || !may_be_cut)
			return name;
		name.len -= RANDOM_LEN;
	}
	if (!drop_end(&name, '-', HASH_CHARACTERS, may_be_cut ? 1 : 6, 10))
		drop_end(&name, '-', DIGITS, 8, 8);
	return name;
}

struct tk_container_place tk_container_place_of(const char *name)
{
	struct tk_slice rest = tk_slice_of(name);
	struct tk_container_place place = { tk_slice_take(&rest, '/') };

	place.pod = tk_slice_take(&rest, '/');
	place.container = rest;
	if (rest.len) {
		place.service = workload_of(place.pod);
		return place;
	}
	place = (struct tk_container_place){ tk_slice_of(""), tk_slice_of(""), tk_slice_of(name),
		                                 tk_slice_of(name) };
	/* Swarm's are SERVICE.SLOT.TASK, or SERVICE.NODE.TASK. */
	if (drop_end(&place.service, '.', DIGITS "abcdefghijklmnopqrstuvwxyz", SWARM_TASK_ID_LEN,
	             SWARM_TASK_ID_LEN))
		drop_end(&place.service, '.', DIGITS "abcdefghijklmnopqrstuvwxyz", 1, SWARM_TASK_ID_LEN);
	return place;
}

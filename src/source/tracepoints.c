#include "source/tracepoints.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "base/util.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* It is attached to no folder, so nobody else sees it, and it goes with its last descriptor. */
static int mount_privately(void)
{
	tk_auto_close int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static int open_events(struct tk_error *err)
{
	static const char *const places[] = { "/sys/kernel/tracing/events",
		                                  "/sys/kernel/debug/tracing/events" };
	int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < TK_COUNT(places); i++)
		fd = open(places[i], flags);
	tk_auto_close int mount = fd < 0 ? mount_privately() : -1;
	if (mount >= 0)
		fd = openat(mount, "events", flags);
	if (fd < 0 && errno == ENODEV) {
		tk_error_set(err, 0, "this kernel has no tracepoints");
	} else if (fd < 0) {
		tk_error_set(err, 0, "only root may read the list of tracepoints, in /sys/kernel/tracing");
		tk_error_advise(err, geteuid() ? "Run takibi with sudo."
		                               : "Mount that folder into the container, or use the host.");
	}
	return fd;
}

bool tk_tracepoint_find(const char *name, uint64_t *id, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	size_t system_len = strspn(name, NAME_CHARACTERS);
	const char *event = name + system_len + (name[system_len] == ':');
	bool is_name = system_len && *event && !event[strspn(event, NAME_CHARACTERS)];
	tk_auto_close int events = is_name ? open_events(err) : -1;

	if (is_name && events < 0)
		return false;
	tk_buffer_printf(&text, "%.*s/%s/id", (int)system_len, name, event);
	tk_auto_close int fd =
		is_name ? openat(events, tk_buffer_string(&text), O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0 && (!is_name || errno == ENOENT || errno == ENOTDIR)) {
		tk_error_set(err, 0, "there is no tracepoint called '%s'", name);
		tk_error_advise(err, "Name each in full. 'takibi list tracepoint' lists them.");
		return false;
	}
	text.len = 0;
	if (fd < 0 || !tk_buffer_add_fd(&text, fd))
		return tk_fail(err, errno, "cannot read the id of the tracepoint %s", name);
	*id = strtoull(tk_buffer_string(&text), NULL, 10);
	return true;
}

static void list_system(struct tk_strings *names, int events, const char *system)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	struct dirent **entries = NULL;
	int count = scandirat(events, system, &entries, NULL, alphasort);

	for (int i = 0; i < count; free(entries[i++])) {
		text.len = 0;
		tk_buffer_printf(&text, "%s/%s/id", system, entries[i]->d_name);
		if (faccessat(events, tk_buffer_string(&text), F_OK, 0) != 0 || text.failed)
			continue;
		text.data[strlen(system)] = ':';
		tk_strings_intern(names, (const char *)text.data, text.len - strlen("/id"));
	}
	free(entries);
}

bool tk_tracepoints_list(struct tk_strings *names, struct tk_error *err)
{
	tk_auto_close int events = open_events(err);
	struct dirent **entries = NULL;

	if (events < 0)
		return false;
	int count = scandirat(events, ".", &entries, NULL, alphasort);
	for (int i = 0; i < count; free(entries[i++])) {
		if (entries[i]->d_name[0] != '.')
			list_system(names, events, entries[i]->d_name);
	}
	free(entries);
	return count >= 0 || tk_fail(err, errno, "cannot list the tracepoints");
}

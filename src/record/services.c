#include "record/services.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define UNIT_SUFFIX ".service"
/* An engine lists a container only a moment after its first process has begun. */
#define ENGINE_DELAY_NS TK_SECOND

void tk_services_clear(struct tk_services *services)
{
	tk_strings_clear(&services->units);
	tk_strings_clear(&services->met_ids);
	tk_container_names_clear(&services->names);
}

static bool part_ends_with(const char *part, size_t len, const char *suffix)
{
	return len > strlen(suffix) && tk_starts_with(part + len - strlen(suffix), suffix);
}

/* A login or a desktop's application is a scope, which may lie inside the user's own service. */
static const char *unit_in(const char *cgroups, size_t *len)
{
	const char *line = strstr(cgroups, ":name=systemd:") ?: strstr(cgroups, "0::/") ?: "";
	const char *unit = "";

	*len = 0;
	for (const char *part = line; *part && *part != '\n'; part += *part == '/') {
		size_t part_len = strcspn(part, "/\n");

		if (part_ends_with(part, part_len, UNIT_SUFFIX)) {
			unit = part;
			*len = part_len - strlen(UNIT_SUFFIX);
		} else if (part_ends_with(part, part_len, ".scope")) {
			*len = 0;
		}
		part += part_len;
	}
	return unit;
}

static bool read_unit(struct tk_services *services, pid_t pid, uint32_t *id)
{
	tk_auto(tk_buffer_clear) struct tk_buffer cgroups = { 0 };
	size_t len;

	if (!tk_proc_read(pid, "cgroup", &cgroups))
		return false;
	const char *unit = unit_in(tk_buffer_string(&cgroups), &len);
	*id = tk_strings_intern(&services->units, unit, len);
	return true;
}

const char *tk_services_unit(struct tk_services *services, pid_t pid)
{
	uint32_t id;

	if (!services->knows_own_unit)
		services->knows_own_unit = read_unit(services, getpid(), &services->own_unit);
	if (!read_unit(services, pid, &id))
		return NULL;
	return tk_strings_get(&services->units, id == services->own_unit ? 0 : id);
}

static bool is_id(const char *container)
{
	return container && strlen(container) == TK_SHORT_ID_LEN &&
	       strspn(container, "0123456789abcdef") == TK_SHORT_ID_LEN;
}

void tk_services_meet(struct tk_services *services, const char *container)
{
	size_t count = tk_strings_count(&services->met_ids);

	if (is_id(container) &&
	    tk_strings_intern(&services->met_ids, container, TK_SHORT_ID_LEN) == count &&
	    !services->wanted_ns)
		services->wanted_ns = tk_now_ns() + ENGINE_DELAY_NS;
}

void tk_services_refresh(struct tk_services *services)
{
	tk_auto(tk_container_names_clear) struct tk_container_names names = { 0 };
	uint64_t wanted_ns = services->wanted_ns;

	if (!wanted_ns || tk_now_ns() < wanted_ns)
		return;
	services->wanted_ns = 0;
	tk_container_names_load_files(&names);
	tk_container_names_load(&names);
	pthread_mutex_lock(&services->lock);
	struct tk_container_names old = services->names;
	services->names = names;
	names = old;
	pthread_mutex_unlock(&services->lock);
}

void tk_services_name(struct tk_services *services, const char *container, char *name, size_t size)
{
	snprintf(name, size, "%s", container ?: "");
	if (!is_id(container))
		return;
	pthread_mutex_lock(&services->lock);
	size_t len;
	const char *known = tk_container_name(&services->names, container, &len);
	snprintf(name, size, "%.*s", (int)len, known);
	pthread_mutex_unlock(&services->lock);
}

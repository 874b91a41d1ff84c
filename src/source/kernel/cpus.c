#include "source/kernel/cpus.h"

#include <fcntl.h>

#include "base/util.h"
#include "process/thread.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define PMU_TYPE_SHIFT 32

/* The file has ranges, as in "0-3,8". Yields its highest CPU up to `most`, or -1. */
static long highest_listed(const char *path, long most)
{
	tk_auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[4096];
	long highest = -1;

	tk_reread(fd, text, sizeof(text));
	for (char *rest = text; *rest >= '0' && *rest <= '9'; rest += *rest == ',') {
		long first = strtol(rest, &rest, 10);
		long last = *rest == '-' ? strtol(rest + 1, &rest, 10) : first;

		highest = first <= most ? TK_MIN(last, most) : highest;
	}
	return highest;
}

/* The file "online" would not do: in a container it can be an imitation, with other numbers. */
int tk_cpu_count(void)
{
	return (int)(highest_listed("/sys/devices/system/cpu/present", INT16_MAX) + 1
	                 ?: sysconf(_SC_NPROCESSORS_CONF));
}

size_t tk_events_by_core_kind(const struct perf_event_attr *attr, int cpu,
                              struct perf_event_attr each[TK_MOST_CORE_KINDS])
{
	static const char *const pmus[TK_MOST_CORE_KINDS] = { "cpu_core", "cpu_atom", "cpu_lowpower" };
	bool is_raw = attr->type == PERF_TYPE_RAW;
	bool is_of_core =
		is_raw || attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	size_t count = 0;

	each[0] = *attr;
	for (size_t i = 0; is_of_core && i < TK_COUNT(pmus); i++) {
		char path[96];

		snprintf(path, sizeof(path), PMU_FOLDER "/%s/type", pmus[i]);
		long type = tk_read_setting(path, -1);
		snprintf(path, sizeof(path), PMU_FOLDER "/%s/cpus", pmus[i]);
		if (type < 0 || (cpu >= 0 && highest_listed(path, cpu) != cpu))
			continue;
		each[count] = *attr;
		if (is_raw)
			each[count].type = (uint32_t)type;
		else
			each[count].config |= (uint64_t)type << PMU_TYPE_SHIFT;
		count++;
	}
	return count ?: 1;
}

/* Totals of what processes use, for `takibi stat`. They come from rusage and /proc, so they need no
 * rights. One thread at a time. */
#pragma once

#include <sys/resource.h>

#include "base/map.h"
#include "process/thread.h"

enum tk_measurement {
	TK_USAGE_ELAPSED_NS,
	TK_USAGE_CPU_NS,
	TK_USAGE_USER_NS,
	TK_USAGE_SYSTEM_NS,
	TK_USAGE_SWITCHES,
	TK_USAGE_INVOLUNTARY_SWITCHES,
	TK_USAGE_MIGRATIONS,
	TK_USAGE_FAULTS,
	TK_USAGE_MAJOR_FAULTS,
	TK_USAGE_PEAK_BYTES,
	TK_USAGE_COUNT
};

struct tk_usage {
	uint64_t at[TK_USAGE_COUNT];
};

/* Of a child that has been waited for, with all that it waited for. It has no migrations. */
struct tk_usage tk_usage_of_child(const struct rusage *child);

/* How often the live threads of a process, or the first one of a zombie, have changed CPUs. */
uint64_t tk_usage_migrations(pid_t pid);

/* Follows running processes through /proc. Zeroed, it is empty. */
struct tk_usage_watch {
	struct tk_usage gained;
	/* What was last read, by id and measurement, plus 1. */
	struct tk_map readings;
	TK_VEC(struct tk_stat) named;
	bool has_begun;
};

/* Adds what the processes have used since the last look; the first only takes their readings. What
 * a thread does between its last look and its exit is missed, but for its time and faults. The
 * first named_count of the pids are the same each time. */
void tk_usage_look(struct tk_usage_watch *watch, const tk_pids *pids, size_t named_count);
void tk_usage_watch_clear(struct tk_usage_watch *watch);

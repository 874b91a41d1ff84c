#include "stat/usage.h"

#include "base/clock.h"
#include "base/util.h"

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * TK_SECOND + (uint64_t)time.tv_usec * 1000;
}

struct tk_usage tk_usage_of_child(const struct rusage *child)
{
	return (struct tk_usage){ {
		[TK_USAGE_CPU_NS] = timeval_ns(child->ru_utime) + timeval_ns(child->ru_stime),
		[TK_USAGE_USER_NS] = timeval_ns(child->ru_utime),
		[TK_USAGE_SYSTEM_NS] = timeval_ns(child->ru_stime),
		[TK_USAGE_SWITCHES] = (uint64_t)(child->ru_nvcsw + child->ru_nivcsw),
		[TK_USAGE_INVOLUNTARY_SWITCHES] = (uint64_t)child->ru_nivcsw,
		[TK_USAGE_FAULTS] = (uint64_t)(child->ru_minflt + child->ru_majflt),
		[TK_USAGE_MAJOR_FAULTS] = (uint64_t)child->ru_majflt,
		[TK_USAGE_PEAK_BYTES] = (uint64_t)child->ru_maxrss * TK_KIB,
	} };
}

static uint64_t thread_migrations(pid_t tid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };
	const char *line = tk_proc_read(tid, "sched", &file)
	                       ? strstr(tk_buffer_string(&file), "se.nr_migrations")
	                       : NULL;
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? strtoull(colon + 1, NULL, 10) : 0;
}

uint64_t tk_usage_migrations(pid_t pid)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	uint64_t sum = 0;

	tk_proc_threads(pid, &tids);
	for (size_t i = 0; i < tids.len; i++)
		sum += thread_migrations(tids.at[i]);
	return sum;
}

/* All that a newcomer has used is new. */
static void note(struct tk_usage_watch *watch, pid_t id, enum tk_measurement what, uint64_t reading)
{
	uint64_t key = tk_map_pair((uint32_t)id, what);
	uint64_t before = tk_map_get(&watch->readings, key) ?: 1;

	if (reading + 1 < before)
		return;
	if (watch->has_begun)
		watch->gained.at[what] += reading + 1 - before;
	tk_map_put(&watch->readings, key, reading + 1);
}

static uint64_t number_in(struct tk_buffer *status, const char *key)
{
	return strtoull(tk_proc_field(tk_buffer_string(status), key), NULL, 10);
}

static void look_at_threads(struct tk_usage_watch *watch, pid_t pid)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer status = { 0 };
	uint64_t *peak_bytes = &watch->gained.at[TK_USAGE_PEAK_BYTES];

	tk_proc_threads(pid, &tids);
	for (size_t i = 0; i < tids.len; i++) {
		if (!tk_proc_read(tids.at[i], "status", &status))
			continue;
		uint64_t involuntary = number_in(&status, "nonvoluntary_ctxt_switches");
		uint64_t bytes = number_in(&status, "VmHWM") * TK_KIB;
		note(watch, tids.at[i], TK_USAGE_SWITCHES,
		     number_in(&status, "voluntary_ctxt_switches") + involuntary);
		note(watch, tids.at[i], TK_USAGE_INVOLUNTARY_SWITCHES, involuntary);
		note(watch, tids.at[i], TK_USAGE_MIGRATIONS, thread_migrations(tids.at[i]));
		*peak_bytes = TK_MAX(*peak_bytes, bytes);
	}
}

static void add_process(struct tk_usage *sum, const struct tk_stat *stat)
{
	uint64_t major_faults = stat->major_faults + stat->children_major_faults;

	sum->at[TK_USAGE_USER_NS] += stat->user_ns + stat->children_user_ns;
	sum->at[TK_USAGE_SYSTEM_NS] += stat->system_ns + stat->children_system_ns;
	sum->at[TK_USAGE_MAJOR_FAULTS] += major_faults;
	sum->at[TK_USAGE_FAULTS] += stat->minor_faults + stat->children_minor_faults + major_faults;
}

/* A child's figures pass to its parent when it is waited for, so only the family's sum is steady. A
 * named process takes its own away with it, and is counted as it was last seen. */
void tk_usage_look(struct tk_usage_watch *watch, const tk_pids *pids, size_t named_count)
{
	static const enum tk_measurement summed[] = { TK_USAGE_USER_NS, TK_USAGE_SYSTEM_NS,
		                                          TK_USAGE_FAULTS, TK_USAGE_MAJOR_FAULTS };
	struct tk_usage sum = { 0 };

	if (!tk_vec_resize(&watch->named, named_count))
		return;
	for (size_t i = 0; i < pids->len; i++) {
		struct tk_stat stat;

		if (!tk_read_process_stat(pids->at[i], &stat))
			continue;
		if (i < named_count)
			watch->named.at[i] = stat;
		else
			add_process(&sum, &stat);
		look_at_threads(watch, pids->at[i]);
	}
	for (size_t i = 0; i < named_count; i++)
		add_process(&sum, &watch->named.at[i]);
	for (size_t i = 0; i < TK_COUNT(summed); i++)
		note(watch, 0, summed[i], sum.at[summed[i]]);
	watch->gained.at[TK_USAGE_CPU_NS] =
		watch->gained.at[TK_USAGE_USER_NS] + watch->gained.at[TK_USAGE_SYSTEM_NS];
	watch->has_begun = true;
}

void tk_usage_watch_clear(struct tk_usage_watch *watch)
{
	tk_map_clear(&watch->readings);
	tk_vec_clear(&watch->named);
}

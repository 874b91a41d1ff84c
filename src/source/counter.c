#include "source/counter.h"

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/util.h"

#define SOFTWARE(name, id) \
	{ \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
	}
#define HARDWARE(name, id) \
	{ \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
	}

static const struct {
	struct tk_counter counter;
	const char *alias;
} known[] = {
	{ SOFTWARE("cpu-clock", CPU_CLOCK), "cpu" },
	{ SOFTWARE("task-clock", TASK_CLOCK), NULL },
	{ SOFTWARE("page-faults", PAGE_FAULTS), "faults" },
	{ SOFTWARE("minor-faults", PAGE_FAULTS_MIN), NULL },
	{ SOFTWARE("major-faults", PAGE_FAULTS_MAJ), NULL },
	{ SOFTWARE("context-switches", CONTEXT_SWITCHES), "cs" },
	{ SOFTWARE("cpu-migrations", CPU_MIGRATIONS), "migrations" },
	{ HARDWARE("cycles", CPU_CYCLES), "cpu-cycles" },
	{ HARDWARE("instructions", INSTRUCTIONS), NULL },
	{ HARDWARE("cache-references", CACHE_REFERENCES), NULL },
	{ HARDWARE("cache-misses", CACHE_MISSES), NULL },
	{ HARDWARE("branches", BRANCH_INSTRUCTIONS), "branch-instructions" },
	{ HARDWARE("branch-misses", BRANCH_MISSES), NULL },
	{ HARDWARE("ref-cycles", REF_CPU_CYCLES), NULL },
	{ HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND), NULL },
	{ HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND), NULL },
};

static bool is_raw(const char *name)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= 16 && !name[1 + digits];
}

bool tk_counter_find(struct tk_counter *counter, const char *name, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };

	if (is_raw(name)) {
		*counter = (struct tk_counter){ name, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16) };
		return true;
	}
	for (size_t i = 0; i < TK_COUNT(known); i++) {
		*counter = known[i].counter;
		if (strcmp(name, counter->name) == 0 ||
		    (known[i].alias && strcmp(name, known[i].alias) == 0))
			return true;
		tk_buffer_printf(&names, "%s, ", counter->name);
	}
	tk_error_set(err, 0, "there is no event called '%s'", name);
	tk_error_advise(err, "The events are %sand rHEX for a raw code.", tk_buffer_string(&names));
	return false;
}

const char *tk_counter_name(const struct tk_counter *counter)
{
	for (size_t i = 0; i < TK_COUNT(known); i++) {
		if (known[i].counter.type == counter->type && known[i].counter.config == counter->config)
			return known[i].counter.name;
	}
	return NULL;
}

bool tk_counter_is_time(const struct tk_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                               counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool tk_counter_is_in_kernel(const struct tk_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE &&
	       (counter->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	        counter->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

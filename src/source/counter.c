#include "source/counter.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/util.h"
#include "source/tracepoints.h"

#define SOFTWARE(name, id) \
	{ \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id \
	}
#define HARDWARE(name, id) \
	{ \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id \
	}
#define CACHE(name, id, operation, result) \
	{ \
		name, PERF_TYPE_HW_CACHE, \
			PERF_COUNT_HW_CACHE_##id | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16 \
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
	{ CACHE("L1-dcache-loads", L1D, READ, ACCESS), NULL },
	{ CACHE("L1-dcache-load-misses", L1D, READ, MISS), NULL },
	{ CACHE("L1-dcache-stores", L1D, WRITE, ACCESS), NULL },
	{ CACHE("L1-dcache-store-misses", L1D, WRITE, MISS), NULL },
	{ CACHE("L1-dcache-prefetches", L1D, PREFETCH, ACCESS), NULL },
	{ CACHE("L1-dcache-prefetch-misses", L1D, PREFETCH, MISS), NULL },
	{ CACHE("L1-icache-loads", L1I, READ, ACCESS), NULL },
	{ CACHE("L1-icache-load-misses", L1I, READ, MISS), NULL },
	{ CACHE("LLC-loads", LL, READ, ACCESS), NULL },
	{ CACHE("LLC-load-misses", LL, READ, MISS), NULL },
	{ CACHE("LLC-stores", LL, WRITE, ACCESS), NULL },
	{ CACHE("LLC-store-misses", LL, WRITE, MISS), NULL },
	{ CACHE("dTLB-loads", DTLB, READ, ACCESS), NULL },
	{ CACHE("dTLB-load-misses", DTLB, READ, MISS), NULL },
	{ CACHE("dTLB-stores", DTLB, WRITE, ACCESS), NULL },
	{ CACHE("dTLB-store-misses", DTLB, WRITE, MISS), NULL },
	{ CACHE("iTLB-loads", ITLB, READ, ACCESS), NULL },
	{ CACHE("iTLB-load-misses", ITLB, READ, MISS), NULL },
};

static bool is_raw(const char *name)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= 16 && !name[1 + digits];
}

bool tk_counter_find(struct tk_counter *counter, const char *name, struct tk_error *err)
{
	if (strchr(name, ':')) {
		*counter = (struct tk_counter){ name, PERF_TYPE_TRACEPOINT };
		return tk_tracepoint_find(name, &counter->config, err);
	}
	if (is_raw(name)) {
		*counter = (struct tk_counter){ name, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16) };
		return true;
	}
	for (size_t i = 0; i < TK_COUNT(known); i++) {
		*counter = known[i].counter;
		if (strcmp(name, counter->name) == 0 ||
		    (known[i].alias && strcmp(name, known[i].alias) == 0))
			return true;
	}
	tk_error_set(err, 0, "there is no event called '%s'", name);
	tk_error_advise(err, "'takibi list' has them all: cpu-clock, page-faults, cycles and so on.");
	return false;
}

const struct tk_counter *tk_counter_at(size_t index, const char **alias)
{
	*alias = index < TK_COUNT(known) ? known[index].alias : NULL;
	return index < TK_COUNT(known) ? &known[index].counter : NULL;
}

/* Those for precision ask for nothing that a stack or a count could show. */
struct tk_modifiers tk_counter_modifiers(const char *name)
{
	const char *colon = strrchr(name, ':');

	if (!colon || colon[1 + strspn(colon + 1, "ukpP")])
		return (struct tk_modifiers){ strlen(name) };
	bool has_user = strchr(colon, 'u');
	bool has_kernel = strchr(colon, 'k');
	return (struct tk_modifiers){ (size_t)(colon - name), has_user && !has_kernel,
		                          has_kernel && !has_user };
}

const char *tk_counter_name(const struct tk_counter *counter)
{
	for (size_t i = 0; i < TK_COUNT(known); i++) {
		if (known[i].counter.type == counter->type && known[i].counter.config == counter->config)
			return known[i].counter.name;
	}
	return NULL;
}

bool tk_counter_is_tracepoint(const struct tk_counter *counter)
{
	return counter->type == PERF_TYPE_TRACEPOINT;
}

bool tk_counter_is_time(const struct tk_counter *counter)
{
	return counter->type == PERF_TYPE_SOFTWARE && (counter->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                               counter->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool tk_counter_is_in_kernel(const struct tk_counter *counter)
{
	return tk_counter_is_tracepoint(counter) ||
	       (counter->type == PERF_TYPE_SOFTWARE &&
	        (counter->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	         counter->config == PERF_COUNT_SW_CPU_MIGRATIONS));
}

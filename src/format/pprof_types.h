/* What the sample types of a pprof profile mean: which metric each becomes, and how many ticks are
 * behind its values. The format says neither, so this goes by the names that Go and takibi write.
 * One thread at a time. */
#pragma once

#include "format/pprof.h"

#define TK_PPROF_MOST_TYPES 1024

/* The reader fills `count`, `rate` and each `type` of a zeroed one. */
struct tk_pprof_types {
	struct tk_pprof_column {
		struct tk_pprof_type type;
		uint32_t metric;                     /* 0 if it only holds the ticks of another type */
		const struct tk_pprof_column *ticks; /* the type that holds its ticks, or NULL */
		const struct tk_pprof_column *bytes; /* for a heap's objects, the type of their bytes */
	} at[TK_PPROF_MOST_TYPES];
	size_t count;
	struct tk_pprof_type rate; /* the period and its type */
	bool has_states;           /* whether any metric has samples off the CPU */
};

/* Adds a metric for each of at least one type. The default comes first: the type of that name, or
 * else the last, as in pprof. */
void tk_pprof_add_metrics(struct tk_pprof_types *types, const char *default_name,
                          struct tk_profile *profile);

/* The ticks behind one positive value of a sample, given them all. At least 1. */
uint64_t tk_pprof_ticks(const struct tk_pprof_types *types, size_t index, const uint64_t *values);

/* What to record. */
#pragma once

#include "process/scope.h"
#include "record/cache.h"
#include "source/sampler.h"

struct tk_record_options {
	const struct tk_sampler_ops *sampler; /* NULL for the best that works */
	struct tk_sampling sampling;          /* with neither rate set for the default */
	enum tk_mode mode;
	uint64_t delay_ns;
	uint64_t duration_ns; /* 0 for no limit */
	const struct tk_scope *scope;
	tk_pids threads;      /* whose samples are kept; empty for all */
	tk_mem_addrs owners;  /* likewise, of a runtime's threads */
	char *const *command; /* that is to be launched, or NULL */
	const char *target;   /* what to call the scope */
	const char *version;
	bool is_rolling;               /* it will be started with tk_recorder_start_rolling() */
	struct tk_record_cache *cache; /* NULL to keep nothing */
};

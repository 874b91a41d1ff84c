/* What `takibi stat` was asked for, and the counting of one run. Main thread only. */
#pragma once

#include "cli/commands/stat_output.h"
#include "cli/io/file.h"
#include "cli/options/target.h"

struct tk_stat_command {
	struct tk_target target;
	struct tk_stat_results results;
	struct tk_meter migrations;
	struct tk_strings event_names;
	struct tk_file output;
	uint64_t runs;
	uint64_t duration_ns;
	uint64_t interval_ns;
	const char *separator; /* of -x, or NULL */
	size_t detail;         /* how often -d came without a time */
	FILE *out;
	bool json;
	bool was_signalled;
};

static inline bool tk_stat_prints_rows(const struct tk_stat_command *stat)
{
	return stat->separator || stat->interval_ns;
}

/* Runs the prepared target, prints its intervals, and adds it to the results. False, once the
 * cause has been reported, if the command could not be run. */
bool tk_stat_measure(struct tk_stat_command *stat);

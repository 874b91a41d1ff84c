/* What a perf.data file says about itself: its events, its machine and the build-ids of its
 * binaries. The file form has this around its records, and the pipe form among them. One thread at
 * a time. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/table.h"
#include "source/kernel/side_events.h"

#define TK_PERF_KERNEL "[kernel.kallsyms]"

/* What matters of a struct perf_event_attr. */
struct tk_perf_counter {
	uint32_t type;
	uint32_t name; /* in the header's strings; 0 if it is not told */
	uint64_t config;
	uint64_t rate; /* a period, or a frequency */
	uint64_t sample_type;
	uint64_t read_format;
	uint64_t branch_sample_type;
	uint64_t regs_mask;
	uint32_t max_frames;
	bool is_frequency;
	bool is_user_only;
	bool has_trailers; /* side events end with a time and ids */
};

/* Zeroed, it is empty. */
struct tk_perf_header {
	TK_VEC(struct tk_perf_counter) counters;
	struct tk_map counters_by_id; /* to an index plus 1 */
	struct tk_strings strings;
	struct tk_map build_ids; /* from a path to its hex, both in the strings */
	uint32_t host;
	uint32_t release;
	uint32_t arch;
	TK_VEC(char *) command;       /* perf's own words, in the strings, up to a NULL; or empty */
	uint64_t unix_minus_clock_ns; /* 0 if unknown */
	bool is_one_of_many;          /* it was written with --threads */
	bool failed;
};

void tk_perf_header_clear(struct tk_perf_header *header);

/* Each is false if the bytes are damaged. */
bool tk_perf_header_add_counter(struct tk_perf_header *header, struct tk_reader attr,
                                struct tk_reader ids);
bool tk_perf_header_add_feature(struct tk_perf_header *header, uint64_t feature,
                                struct tk_reader bytes);
bool tk_perf_header_add_build_id(struct tk_perf_header *header, uint16_t misc,
                                 struct tk_reader body);
void tk_perf_header_name_counter(struct tk_perf_header *header, uint64_t id, const char *name);

/* Whether tk_perf_header_add_feature() has a use for it. */
bool tk_perf_feature_matters(uint64_t feature);

/* In hex; "" if it is not known. Valid until the header is cleared. */
const char *tk_perf_header_build_id(struct tk_perf_header *header, const char *path);

static inline const char *tk_perf_header_text(const struct tk_perf_header *header, uint32_t string)
{
	return tk_strings_get(&header->strings, string);
}

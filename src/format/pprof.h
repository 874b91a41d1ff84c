/* pprof's profile.proto, for its reader and its writer. */
#pragma once

#include "format/format.h"
#include "format/protobuf.h"
#include "profile/flat.h"

/* The fields of each message. */
enum {
	TK_PPROF_SAMPLE_TYPE = 1,
	TK_PPROF_SAMPLE = 2,
	TK_PPROF_MAPPING = 3,
	TK_PPROF_LOCATION = 4,
	TK_PPROF_FUNCTION = 5,
	TK_PPROF_STRING = 6,
	TK_PPROF_TIME = 9,
	TK_PPROF_DURATION = 10,
	TK_PPROF_PERIOD_TYPE = 11,
	TK_PPROF_PERIOD = 12,
	TK_PPROF_COMMENT = 13,
	TK_PPROF_DEFAULT_TYPE = 14,

	TK_PPROF_ID = 1, /* of a mapping, a location or a function */
	TK_PPROF_TYPE_NAME = 1,
	TK_PPROF_TYPE_UNIT = 2,
	TK_PPROF_SAMPLE_LOCATION = 1,
	TK_PPROF_SAMPLE_VALUE = 2,
	TK_PPROF_SAMPLE_LABEL = 3,
	TK_PPROF_LABEL_KEY = 1,
	TK_PPROF_LABEL_TEXT = 2,
	TK_PPROF_LABEL_NUMBER = 3,
	TK_PPROF_MAPPING_START = 2,
	TK_PPROF_MAPPING_OFFSET = 4,
	TK_PPROF_MAPPING_FILE = 5,
	TK_PPROF_MAPPING_BUILD_ID = 6,
	TK_PPROF_MAPPING_HAS_FUNCTIONS = 7,
	TK_PPROF_LOCATION_MAPPING = 2,
	TK_PPROF_LOCATION_ADDRESS = 3,
	TK_PPROF_LOCATION_LINE = 4,
	TK_PPROF_LINE_FUNCTION = 1,
	TK_PPROF_LINE_NUMBER = 2,
	TK_PPROF_FUNCTION_NAME = 2,
	TK_PPROF_FUNCTION_FILE = 4,
};

/* The keys of the labels that say where a sample is from. */
#define TK_PPROF_THREAD "thread"
#define TK_PPROF_PID "pid"
#define TK_PPROF_TID "tid"
#define TK_PPROF_STATE "state"

/* How the names of a heap profile's types end. */
#define TK_PPROF_OBJECTS "_objects"
#define TK_PPROF_SPACE "_space"

/* What a metric's weights are, in pprof's words. Valid as long as the profile. */
struct tk_pprof_type {
	const char *name;
	const char *unit;
	uint64_t period;
	bool is_of_heap; /* one of the four of a heap profile, as takibi records it */
};

static inline struct tk_pprof_type tk_pprof_period_type(struct tk_pprof_type type)
{
	return type.is_of_heap ? (struct tk_pprof_type){ "space", TK_UNIT_BYTES, type.period } : type;
}

struct tk_pprof_type tk_pprof_type_of(const struct tk_profile *profile, uint32_t metric);

/* Some of a flat profile's samples. */
struct tk_pprof_part {
	const struct tk_flat *flat;
	size_t first;
	size_t end;
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	const uint32_t *metrics; /* whose samples count, with the default first */
	size_t metric_count;
	bool has_labels;     /* or else samples with one stack are one */
	const char *comment; /* may be NULL */
};

/* Adds a whole message, not compressed. */
void tk_pprof_encode(const struct tk_pprof_part *part, struct tk_buffer *out);

bool tk_pprof_recognises(struct tk_reader bytes);
enum tk_read_result tk_pprof_read(struct tk_profile *empty, struct tk_reader bytes,
                                  struct tk_error *err);

/* One chunk of a JFR file: its types, its constants, and values read by them. A layout differs
 * between JDKs and profilers, so fields are found by their names. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"

/* The fields that anything here looks at, in whichever type. */
enum tk_jfr_name {
	TK_JFR_IGNORED,
	TK_JFR_START_TIME,
	TK_JFR_DURATION,
	TK_JFR_THREAD,
	TK_JFR_STACK_TRACE,
	TK_JFR_STATE,
	TK_JFR_CLASS, /* of an object, a monitor, or what a thread is parked for */
	TK_JFR_ADDRESS,
	TK_JFR_PATH,
	TK_JFR_WEIGHT,
	TK_JFR_ALLOCATION_SIZE,
	TK_JFR_TLAB_SIZE,
	TK_JFR_SAMPLES,
	TK_JFR_UNIT,
	TK_JFR_KIND,
	TK_JFR_ID,
	TK_JFR_NAME,
	TK_JFR_VALUE,
	TK_JFR_PID,
	TK_JFR_JAVA_ARGUMENTS,
	TK_JFR_OS_NAME,
	TK_JFR_OS_THREAD_ID,
	TK_JFR_JAVA_NAME,
	TK_JFR_TRUNCATED,
	TK_JFR_FRAMES,
	TK_JFR_METHOD,
	TK_JFR_LINE_NUMBER,
	TK_JFR_TYPE,
	TK_JFR_DESCRIPTOR,
	TK_JFR_NAME_COUNT
};

struct tk_jfr_field {
	uint64_t type_id;
	uint32_t type; /* an index of the chunk's types, in which 0 is none */
	enum tk_jfr_name name;
	bool is_constant;
	bool is_array;
};

struct tk_jfr_type {
	uint64_t id;
	uint32_t name; /* where it starts in the chunk's `texts` */
	uint32_t first_field;
	uint32_t field_count;
	uint8_t encoding;
	struct tk_map constants; /* from a key to where the value lies */
};

/* Zeroed, it is a field that is not there. */
struct tk_jfr_value {
	uint64_t number; /* an integer, a constant's key, or an array's length */
	size_t pos;      /* of anything else, and of an array's first item */
	uint32_t type;
	bool is_constant;
};

struct tk_jfr_record {
	struct tk_jfr_value of[TK_JFR_NAME_COUNT];
};

/* Zeroed, it is empty. */
struct tk_jfr_chunk {
	struct tk_reader bytes;
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	uint64_t start_ticks;
	uint64_t ticks_per_second;
	bool is_unfinished;

	TK_VEC(struct tk_jfr_type) types;
	TK_VEC(struct tk_jfr_field) fields;
	struct tk_map by_id;
	struct tk_buffer texts;  /* the metadata's strings, each with its NUL */
	TK_VEC(uint32_t) starts; /* of those */
	uint32_t string_type;
	uint64_t budget; /* of values and characters left to read, since they can share constants */
	bool is_bad;     /* callers check these two once for each event */
	bool failed;     /* memory ran out */
};

/* Whether the bytes start as a chunk does. */
bool tk_jfr_recognises(struct tk_reader bytes);

/* Takes the next chunk off the file, and reads its metadata and finds its constants. */
bool tk_jfr_chunk_open(struct tk_jfr_chunk *chunk, struct tk_reader *file, struct tk_error *err);
void tk_jfr_chunk_clear(struct tk_jfr_chunk *chunk);

static inline const char *tk_jfr_type_name(const struct tk_jfr_chunk *chunk, uint32_t type)
{
	return (const char *)chunk->texts.data + chunk->types.at[type].name;
}

/* Zeroed, it is before the first. */
struct tk_jfr_event {
	uint64_t type_id;
	uint32_t type;
	struct tk_reader fields; /* positions in it are the chunk's */
};

bool tk_jfr_next_event(struct tk_jfr_chunk *chunk, struct tk_jfr_event *event);

/* Reads a value that has fields, such as an event or the item of an array. */
void tk_jfr_read_record(struct tk_jfr_chunk *chunk, uint32_t type, struct tk_reader *r,
                        struct tk_jfr_record *record);

/* Where the value lies, through its key if it is a constant. 0 for null. */
size_t tk_jfr_position(const struct tk_jfr_chunk *chunk, struct tk_jfr_value value);

/* The fields of a value. Null has none. */
void tk_jfr_open(struct tk_jfr_chunk *chunk, struct tk_jfr_value value,
                 struct tk_jfr_record *record);

/* Replaces the buffer with a string, or with the one that a symbol or a state holds, in UTF-8. It
 * is empty for null. */
const char *tk_jfr_text(struct tk_jfr_chunk *chunk, struct tk_jfr_value value,
                        struct tk_buffer *text);

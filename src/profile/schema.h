/* The profile's tables described as data, for code that treats them all alike. Any thread. */
#pragma once

#include "profile/tables.h"

/* Stored in recordings. A table's rows point only into itself and into tables before it. */
enum tk_table_id {
	TK_NO_TABLE = 0,
	TK_STRINGS = 1,
	TK_FACTS = 2,
	TK_METRICS = 3,
	TK_LABELS = 4,
	TK_PROGRAMS = 5,
	TK_THREADS = 6,
	TK_BINARIES = 7,
	TK_FUNCTIONS = 8,
	TK_FRAMES = 9,
	TK_LOCATIONS = 10,
	TK_NAMINGS = 11,
	TK_STACKS = 12,
	TK_SAMPLES = 13,
	TK_MARKERS = 14,
	TK_SLEEPS = 15,
	TK_DIGESTS = 16,
	TK_BLOCKS = 17,
	TK_CODE_COPIES = 18,
	TK_TABLE_COUNT
};

struct tk_column {
	uint8_t offset;
	uint8_t size;
	uint8_t refers_to; /* an enum tk_table_id */
	bool creeps;       /* neighbours tend to be close, so differences are smaller than values */
};

struct tk_schema {
	size_t offset; /* of the table in struct tk_profile */
	size_t row_size;
	struct tk_column columns[12]; /* in the order of the file, up to one of size 0 */
};

/* Filled from TK_FACTS on: strings are not rows. */
extern const struct tk_schema tk_schemas[TK_TABLE_COUNT];

struct tk_raw_table *tk_profile_table(struct tk_profile *profile, enum tk_table_id table);

/* The number of ids in use, 0 included. */
size_t tk_profile_count(const struct tk_profile *profile, enum tk_table_id table);

/* For a loop that knows where its cells are. */
static inline void tk_column_set(const struct tk_column *column, void *cell, uint64_t value)
{
	if (column->size == sizeof(uint64_t))
		*(uint64_t *)cell = value;
	else
		*(uint32_t *)cell = (uint32_t)value;
}

uint64_t tk_profile_cell(const struct tk_profile *profile, enum tk_table_id table, size_t row,
                         const struct tk_column *column);
void tk_profile_set_cell(struct tk_profile *profile, enum tk_table_id table, size_t row,
                         const struct tk_column *column, uint64_t value);

#include "profile/schema.h"

#include <string.h>

#define TABLE(rows, type) offsetof(struct tk_profile, rows), sizeof(struct type)
#define COLUMN(type, member, refers_to, creeps) \
	{ \
		offsetof(struct type, member), sizeof(((struct type *)0)->member), refers_to, creeps \
	}
#define NUMBER(type, member) COLUMN(type, member, TK_NO_TABLE, false)
#define ID(type, member, table) COLUMN(type, member, table, false)

/* clang-format off */
const struct tk_schema tk_schemas[TK_TABLE_COUNT] = {
	[TK_FACTS] = { TABLE(facts, tk_fact), {
		ID(tk_fact, key, TK_STRINGS),
		ID(tk_fact, text, TK_STRINGS),
		NUMBER(tk_fact, number),
	} },
	[TK_METRICS] = { TABLE(metrics, tk_metric), {
		ID(tk_metric, name, TK_STRINGS),
		ID(tk_metric, unit, TK_STRINGS),
		NUMBER(tk_metric, kind),
		NUMBER(tk_metric, is_exact),
		NUMBER(tk_metric, frequency_hz),
		NUMBER(tk_metric, period),
		NUMBER(tk_metric, has_mixed_rates),
	} },
	[TK_LABELS] = { TABLE(labels, tk_label), {
		ID(tk_label, rest, TK_LABELS),
		ID(tk_label, key, TK_STRINGS),
		ID(tk_label, value, TK_STRINGS),
	} },
	[TK_PROGRAMS] = { TABLE(programs, tk_program), {
		COLUMN(tk_program, start_ns, TK_NO_TABLE, true),
		COLUMN(tk_program, pid, TK_NO_TABLE, true),
		NUMBER(tk_program, execs),
		ID(tk_program, name, TK_STRINGS),
		ID(tk_program, labels, TK_LABELS),
	} },
	[TK_THREADS] = { TABLE(threads, tk_thread), {
		COLUMN(tk_thread, program, TK_PROGRAMS, true),
		COLUMN(tk_thread, tid, TK_NO_TABLE, true),
		ID(tk_thread, name, TK_STRINGS),
	} },
	[TK_BINARIES] = { TABLE(binaries, tk_binary), {
		ID(tk_binary, path, TK_STRINGS),
		ID(tk_binary, build_id, TK_STRINGS),
		NUMBER(tk_binary, kind),
		NUMBER(tk_binary, origin),
		ID(tk_binary, package, TK_STRINGS),
	} },
	[TK_FUNCTIONS] = { TABLE(functions, tk_function), {
		COLUMN(tk_function, name, TK_STRINGS, true),
		ID(tk_function, binary, TK_BINARIES),
		NUMBER(tk_function, kind),
		NUMBER(tk_function, flags),
		ID(tk_function, parameters, TK_STRINGS),
		ID(tk_function, local_file, TK_STRINGS),
	} },
	[TK_FRAMES] = { TABLE(frames, tk_frame), {
		COLUMN(tk_frame, function, TK_FUNCTIONS, true),
		ID(tk_frame, file, TK_STRINGS),
		NUMBER(tk_frame, line),
		ID(tk_frame, inlined_into, TK_FRAMES),
		NUMBER(tk_frame, tier),
	} },
	[TK_LOCATIONS] = { TABLE(locations, tk_location), {
		COLUMN(tk_location, elf_addr, TK_NO_TABLE, true),
		ID(tk_location, binary, TK_BINARIES),
		ID(tk_location, frame, TK_FRAMES),
		NUMBER(tk_location, code_key),
	} },
	[TK_NAMINGS] = { TABLE(namings, tk_naming), {
		COLUMN(tk_naming, location, TK_LOCATIONS, true),
		COLUMN(tk_naming, frame, TK_FRAMES, true),
	} },
	[TK_STACKS] = { TABLE(stacks, tk_stack), {
		COLUMN(tk_stack, caller, TK_STACKS, true),
		COLUMN(tk_stack, location, TK_LOCATIONS, true),
	} },
	[TK_SAMPLES] = { TABLE(samples, tk_sample), {
		COLUMN(tk_sample, time_ns, TK_NO_TABLE, true),
		COLUMN(tk_sample, weight, TK_NO_TABLE, true),
		NUMBER(tk_sample, ticks),
		ID(tk_sample, thread, TK_THREADS),
		COLUMN(tk_sample, stack, TK_STACKS, true),
		ID(tk_sample, labels, TK_LABELS),
		ID(tk_sample, metric, TK_METRICS),
		NUMBER(tk_sample, state),
		NUMBER(tk_sample, duration_ns),
		ID(tk_sample, waker, TK_STACKS),
	} },
	[TK_MARKERS] = { TABLE(markers, tk_marker), {
		COLUMN(tk_marker, time_ns, TK_NO_TABLE, true),
		NUMBER(tk_marker, duration_ns),
		ID(tk_marker, thread, TK_THREADS),
		ID(tk_marker, name, TK_STRINGS),
		ID(tk_marker, labels, TK_LABELS),
		ID(tk_marker, stack, TK_STACKS),
	} },
	[TK_SLEEPS] = { TABLE(sleeps, tk_sleep), {
		COLUMN(tk_sleep, time_ns, TK_NO_TABLE, true),
		COLUMN(tk_sleep, period_ns, TK_NO_TABLE, true),
		ID(tk_sleep, thread, TK_THREADS),
		ID(tk_sleep, stack, TK_STACKS),
		ID(tk_sleep, labels, TK_LABELS),
	} },
	[TK_DIGESTS] = { TABLE(digests, tk_digest), {
		COLUMN(tk_digest, path, TK_STRINGS, true),
		COLUMN(tk_digest, hex, TK_STRINGS, true),
	} },
	[TK_BLOCKS] = { TABLE(blocks, tk_block), {
		COLUMN(tk_block, time_ns, TK_NO_TABLE, true),
		COLUMN(tk_block, end_ns, TK_NO_TABLE, true),
		NUMBER(tk_block, bytes),
		NUMBER(tk_block, ticks),
		NUMBER(tk_block, objects),
		NUMBER(tk_block, fate),
		ID(tk_block, part_of, TK_BLOCKS),
		ID(tk_block, thread, TK_THREADS),
		COLUMN(tk_block, stack, TK_STACKS, true),
		ID(tk_block, labels, TK_LABELS),
		NUMBER(tk_block, flags),
	} },
	[TK_CODE_COPIES] = { TABLE(code_copies, tk_code_copy), {
		NUMBER(tk_code_copy, key),
		NUMBER(tk_code_copy, mem_addr),
		NUMBER(tk_code_copy, machine),
		ID(tk_code_copy, hex, TK_STRINGS),
	} },
};
/* clang-format on */

struct tk_raw_table *tk_profile_table(struct tk_profile *profile, enum tk_table_id table)
{
	return (void *)((char *)profile + tk_schemas[table].offset);
}

static const struct tk_raw_vec *rows_of(const struct tk_profile *profile, enum tk_table_id table)
{
	return (const void *)((const char *)profile + tk_schemas[table].offset);
}

size_t tk_profile_count(const struct tk_profile *profile, enum tk_table_id table)
{
	return table == TK_STRINGS ? tk_strings_count(&profile->strings) : rows_of(profile, table)->len;
}

static void *cell_at(const struct tk_profile *profile, enum tk_table_id table, size_t row,
                     const struct tk_column *column)
{
	return (char *)rows_of(profile, table)->at + row * tk_schemas[table].row_size + column->offset;
}

uint64_t tk_profile_cell(const struct tk_profile *profile, enum tk_table_id table, size_t row,
                         const struct tk_column *column)
{
	const void *cell = cell_at(profile, table, row, column);

	return column->size == sizeof(uint64_t) ? *(const uint64_t *)cell : *(const uint32_t *)cell;
}

void tk_profile_set_cell(struct tk_profile *profile, enum tk_table_id table, size_t row,
                         const struct tk_column *column, uint64_t value)
{
	tk_column_set(column, cell_at(profile, table, row, column), value);
}

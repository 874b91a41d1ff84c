#include "unit.h"

#include "format/read.h"
#include "format/tkb.h"
#include "object/demangle.h"
#include "runtime/reasons.h"

/* Enough for several chunks, with a value in every column. */
static struct tk_profile *full_profile(void)
{
	struct tk_profile *profile = tk_profile_new();

	for (uint32_t i = 1; i <= 3; i++)
		tk_profile_string(profile, &"abcd"[i]);
	for (enum tk_table_id table = TK_FACTS; table < TK_TABLE_COUNT; table++) {
		size_t count = table == TK_SAMPLES ? 200000 : 4;

		assert_true(tk_raw_vec_resize(&tk_profile_table(profile, table)->rows, count,
		                              tk_schemas[table].row_size));
		for (const struct tk_column *column = tk_schemas[table].columns; column->size; column++) {
			for (size_t row = 1; row < count; row++)
				tk_profile_set_cell(profile, table, row, column,
				                    column->refers_to ? (row - 1) % 4
				                                      : (row + 1) * 0x9e3779b97f4a7c15);
		}
	}
	return profile;
}

TEST(every_cell_survives_a_recording)
{
	tk_auto(tk_profile_free_local) struct tk_profile *before = full_profile();
	tk_auto(tk_profile_free_local) struct tk_profile *after = tk_profile_new();
	tk_auto_free char *bytes = NULL;
	size_t len;
	FILE *file = open_memstream(&bytes, &len);
	struct tk_error err;

	/* The reader does this too, and a second time changes nothing. */
	tk_profile_explain_waits(before);
	assert_true(tk_format_tkb.write(before, &(struct tk_write_options){ 0 }, file, &err));
	fclose(file);
	assert_int_equal(tk_format_read(after, tk_reader_of(bytes, len), &err), TK_READ_WHOLE);
	assert_string_equal(tk_profile_text(after, 2), "cd");
	for (enum tk_table_id table = TK_FACTS; table < TK_TABLE_COUNT; table++) {
		const struct tk_raw_vec *rows = &tk_profile_table(before, table)->rows;

		assert_int_equal(tk_profile_count(after, table), rows->len);
		assert_memory_equal(tk_profile_table(after, table)->rows.at, rows->at,
		                    rows->len * tk_schemas[table].row_size);
	}
}

TEST(every_member_of_a_row_has_a_column)
{
	for (enum tk_table_id table = TK_FACTS; table < TK_TABLE_COUNT; table++) {
		size_t size = 0;

		for (const struct tk_column *column = tk_schemas[table].columns; column->size; column++)
			size += column->size;
		assert_int_equal(size, tk_schemas[table].row_size);
	}
}

TEST(names_read_as_a_programmer_wrote_them)
{
	static const char *const cases[][2] = {
		{ "_ZN2ns8functionEi", "ns::function" },
		{ "_ZN2ns8functionEi.cold", "ns::function" },
		{ "_ZN2ns8functionEi@plt", "ns::function@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvCs1234_7mycrate3foo", "mycrate::foo" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "parse.isra.0", "parse" },
		{ "main.main", "main.main" },
		{ "_Znot mangled", "_Znot mangled" },
	};

	for (size_t i = 0; i < TK_COUNT(cases); i++) {
		tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

		tk_demangle(cases[i][0], &name);
		assert_string_equal(tk_buffer_string(&name), cases[i][1]);
	}
}

RUN(T(every_cell_survives_a_recording), T(every_member_of_a_row_has_a_column),
    T(names_read_as_a_programmer_wrote_them))

#include "unit.h"

#include "base/codec.h"
#include "base/map.h"
#include "base/table.h"
#include "base/text.h"

TEST(an_overrun_yields_zeros_and_latches)
{
	struct tk_reader r = tk_reader_of(BYTES("\x01\x02\x03"));

	assert_int_equal(tk_read_u16(&r), 0x0201);
	assert_false(r.bad);
	assert_int_equal(tk_read_u16(&r), 0);
	assert_int_equal(tk_read_u8(&r), 0);
	assert_true(r.bad);
}

/* The values are those of DWARF 5, tables 7.7 and 7.8. */
TEST(reads_leb128)
{
	struct tk_reader r = tk_reader_of(BYTES("\xb9\x64\x80\x7f\xff\x00\x80"));

	assert_int_equal(tk_read_uleb(&r), 12857);
	assert_int_equal(tk_read_sleb(&r), -128);
	assert_int_equal(tk_read_sleb(&r), 127);
	tk_read_uleb(&r);
	assert_true(r.bad);
}

TEST(a_map_agrees_with_an_array)
{
	tk_auto(tk_map_clear) struct tk_map map = { 0 };
	uint64_t expected[500] = { 0 };

	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = tk_hash_u64(step) % TK_COUNT(expected);

		expected[key] = step % 3 ? step : 0;
		if (expected[key])
			assert_true(tk_map_put(&map, key, step));
		else
			tk_map_remove(&map, key);
	}
	for (uint64_t key = 0; key < TK_COUNT(expected); key++)
		assert_int_equal(tk_map_get(&map, key), expected[key]);
}

TEST(sorting_by_key_is_stable)
{
	struct item {
		uint64_t key, order;
	};
	tk_auto(tk_vec_clear) TK_VEC(struct item) items = { 0 };

	for (uint64_t i = 0; i < 1000; i++)
		assert_true(tk_vec_push(&items, (struct item){ (i * 7 % 10) << 40, i }));
	assert_true(tk_vec_sort_by_key(&items));
	for (size_t i = 0; i < items.len; i++) {
		assert_int_equal(items.at[i].key >> 40, i / 100);
		assert_true(i % 100 == 0 || items.at[i - 1].order < items.at[i].order);
	}
	assert_int_equal(tk_vec_rank(&items, UINT64_C(2) << 40), 300);
}

TEST(equal_strings_share_an_id)
{
	tk_auto(tk_strings_clear) struct tk_strings strings = { 0 };

	for (int round = 0; round < 2; round++) {
		for (uint64_t i = 1; i <= 2000; i++) {
			struct tk_short_text number = tk_grouped(i);

			assert_int_equal(tk_strings_intern(&strings, number.text, strlen(number.text)), i);
		}
	}
	assert_string_equal(tk_strings_get(&strings, 1234), "1,234");
	assert_int_equal(tk_strings_intern(&strings, "1,234\0more", 10), 1234);
	assert_int_equal(tk_strings_intern(&strings, "\0more", 5), 0);
}

TEST(the_checksum_is_zlibs)
{
	assert_int_equal(tk_crc32(tk_crc32(0, BYTES("1234")), BYTES("56789")), 0xcbf43926);
}

TEST(decompression_keeps_to_its_limit)
{
	tk_auto(tk_buffer_clear) struct tk_buffer packed = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer out = { 0 };
	static const char zeros[100000];

	assert_true(tk_codec_zstd.compress(zeros, sizeof(zeros), &packed));
	assert_true(tk_codec_zstd.decompress(packed.data, packed.len, sizeof(zeros), &out));
	assert_int_equal(out.len, sizeof(zeros));
	assert_false(tk_codec_zstd.decompress(packed.data, packed.len, 1000, &out));
}

RUN(T(an_overrun_yields_zeros_and_latches), T(reads_leb128), T(a_map_agrees_with_an_array),
    T(sorting_by_key_is_stable), T(equal_strings_share_an_id), T(the_checksum_is_zlibs),
    T(decompression_keeps_to_its_limit))

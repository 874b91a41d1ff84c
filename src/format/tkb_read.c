/* Reading recordings. */
#include "base/hash.h"
#include "format/tkb.h"
#include "profile/heap.h"
#include "profile/migrate.h"
#include "profile/states.h"
#include "runtime/reasons.h"

static bool read_strings(struct tk_profile *profile, uint64_t count, struct tk_reader *body)
{
	for (uint64_t i = 0; i < count; i++) {
		size_t expected_id = tk_strings_count(&profile->strings);

		if (tk_profile_string(profile, tk_read_string(body)) != expected_id)
			return false;
	}
	return true;
}

static bool read_column(struct tk_profile *profile, enum tk_table_id table, size_t first,
                        const struct tk_column *column, struct tk_reader *body)
{
	size_t end = tk_profile_count(profile, table);
	uint64_t most = column->size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
	char *cells = (char *)tk_profile_table(profile, table)->rows.at + column->offset;
	size_t row_size = tk_schemas[table].row_size;
	uint64_t value = 0;

	if (column->refers_to)
		most = tk_profile_count(profile, column->refers_to) - 1;
	for (size_t row = first; row < end; row++) {
		uint64_t stored = tk_read_uleb(body);

		value = column->creeps ? value + (stored >> 1 ^ -(stored & 1)) : stored;
		/* Pointing only backwards rules out cycles. */
		if (value > most || (column->refers_to == table && value >= row))
			return false;
		tk_column_set(column, cells + row * row_size, value);
	}
	return !body->bad;
}

static bool read_rows(struct tk_profile *profile, enum tk_table_id table, uint64_t count,
                      struct tk_reader *body)
{
	const struct tk_schema *schema = &tk_schemas[table];
	struct tk_raw_vec *rows = &tk_profile_table(profile, table)->rows;
	size_t first = rows->len;

	if (count > tk_reader_left(body) || first + count > INT32_MAX)
		return false;
	if (!tk_raw_vec_resize(rows, first + count, schema->row_size)) {
		profile->failed = true;
		return false;
	}
	/* Columns that the writer did not know stay zero, and ones that we do not know are left. */
	for (const struct tk_column *column = schema->columns; column->size && tk_reader_left(body);
	     column++) {
		if (!read_column(profile, table, first, column, body)) {
			rows->len = first;
			return false;
		}
	}
	return true;
}

static bool read_sections(struct tk_profile *profile, struct tk_reader payload,
                          struct tk_error *err)
{
	while (tk_reader_left(&payload)) {
		uint64_t table = tk_read_uleb(&payload);
		uint64_t count = tk_read_uleb(&payload);
		struct tk_reader body = tk_read_slice(&payload, tk_read_uleb(&payload));
		bool ok = !payload.bad;

		if (ok && table == TK_STRINGS)
			ok = read_strings(profile, count, &body);
		else if (ok && table > TK_STRINGS && table < TK_TABLE_COUNT)
			ok = read_rows(profile, (enum tk_table_id)table, count, &body);
		if (!ok)
			return tk_fail(err, 0, "a table is malformed");
	}
	return true;
}

static enum tk_read_result read_payload(struct tk_profile *profile, struct tk_reader stored,
                                        uint16_t codec_id, uint32_t len, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer payload = { 0 };

	if (codec_id) {
		const struct tk_codec *codec =
			codec_id < TK_COUNT(tk_tkb_codecs) ? tk_tkb_codecs[codec_id] : NULL;

		if (!codec || !codec->decompress) {
			tk_error_set(err, 0,
			             "it is compressed with %s, which this build of takibi lacks\nOpen it with "
			             "the takibi program, in its newest release.",
			             codec ? codec->name : "a newer method");
			return TK_READ_FAILED;
		}
		if (len > TK_TKB_MAX_PAYLOAD ||
		    !codec->decompress(stored.data, stored.len, len, &payload)) {
			tk_error_set(err, 0, "a chunk does not decompress");
			return TK_READ_DAMAGED;
		}
		stored = tk_buffer_reader(&payload);
	}
	return read_sections(profile, stored, err) ? TK_READ_WHOLE : TK_READ_DAMAGED;
}

static enum tk_read_result read_chunk(struct tk_profile *profile, struct tk_reader *file,
                                      bool *last, struct tk_error *err)
{
	struct tk_reader header = tk_read_slice(file, TK_TKB_CHUNK_HEADER_SIZE);
	uint32_t stored_len = tk_read_u32(&header);
	uint32_t len = tk_read_u32(&header);
	uint16_t codec = tk_read_u16(&header);
	uint16_t flags = tk_read_u16(&header);
	uint32_t stored_crc = tk_read_u32(&header);
	uint32_t header_crc = tk_crc32(0, header.data, header.pos);

	if (file->bad)
		return TK_READ_UNFINISHED;
	/* The header has a sum of its own so that a damaged length is not taken for a cut file. */
	if (header_crc == tk_read_u32(&header)) {
		struct tk_reader stored = tk_read_slice(file, stored_len);

		if (file->bad)
			return TK_READ_UNFINISHED;
		*last = flags & TK_TKB_LAST_CHUNK;
		if (tk_crc32(0, stored.data, stored.len) == stored_crc)
			return read_payload(profile, stored, codec, len, err);
	}
	tk_error_set(err, 0, "a checksum does not match");
	return TK_READ_DAMAGED;
}

/* A length follows the class: up to 4 is a count of its bytes, and more is the length itself. */
void tk_tkb_skip_wrapper(struct tk_reader *file)
{
	static const char start[] = "\4\10u:\24Takibi::Profile";
	struct tk_reader r = *file;
	const uint8_t *bytes = tk_read_bytes(&r, strlen(start));
	uint8_t size = tk_read_u8(&r);

	tk_reader_skip(&r, size <= sizeof(uint32_t) ? size : 0);
	if (!r.bad && memcmp(bytes, start, strlen(start)) == 0)
		*file = r;
}

static bool read_file_header(struct tk_reader *file, struct tk_error *err)
{
	tk_tkb_skip_wrapper(file);
	tk_reader_skip(file, TK_TKB_MAGIC_SIZE);
	uint32_t version = tk_read_u32(file);

	if (file->bad || !version)
		return tk_fail(err, 0, "the recording is damaged in its header");
	if (version > TK_TKB_VERSION) {
		tk_error_set(err, 0,
		             "the recording is of format version %u, and this takibi knows up to %u",
		             version, TK_TKB_VERSION);
		tk_error_advise(err, "Open it with a newer takibi.");
		return false;
	}
	return true;
}

enum tk_read_result tk_tkb_read(struct tk_profile *empty, struct tk_reader bytes,
                                struct tk_error *err)
{
	enum tk_read_result result = TK_READ_WHOLE;
	size_t chunk_start = 0;

	if (!read_file_header(&bytes, err))
		return TK_READ_FAILED;
	for (bool last = false; !last && result == TK_READ_WHOLE;) {
		chunk_start = bytes.pos;
		result = read_chunk(empty, &bytes, &last, err);
	}
	if (result == TK_READ_WHOLE && tk_reader_left(&bytes)) {
		chunk_start = bytes.pos;
		tk_error_set(err, 0, "more bytes follow its end");
		result = TK_READ_DAMAGED;
	}
	tk_profile_migrate(empty);
	if (result != TK_READ_WHOLE)
		tk_profile_end_sleeps(empty);
	tk_profile_explain_waits(empty);
	tk_profile_derive_heap(empty);
	if (empty->failed) {
		tk_error_set(err, 0, "out of memory");
		return TK_READ_FAILED;
	}
	if (result == TK_READ_UNFINISHED)
		tk_error_set(err, 0, "the recording is unfinished: it was cut short, or is still growing");
	if (result == TK_READ_DAMAGED)
		tk_error_wrap(err, "the recording is damaged from byte %zu on", chunk_start);
	return result;
}

/* Writing recordings. */
#include "format/tkb.h"

#include "base/hash.h"
#include "profile/heap.h"

/* A chunk closes at about this size, so that damage or a full disk costs little. */
#define PAYLOAD_TARGET (2 * TK_MIB)
#define ROWS_PER_SECTION 32768

const struct tk_codec *const tk_tkb_codecs[3] = { NULL, &tk_codec_zstd, &tk_codec_zlib };

void tk_tkb_add_file_header(struct tk_buffer *out)
{
	tk_buffer_add(out, TK_TKB_MAGIC, TK_TKB_MAGIC_SIZE);
	tk_buffer_add_uint(out, TK_TKB_VERSION, 4);
}

/* These two encode some of `count` rows from `first` on, and return how many. */
static size_t encode_strings(const struct tk_profile *profile, size_t first, size_t count,
                             struct tk_buffer *body)
{
	size_t done = 0;

	for (; done < count && body->len < PAYLOAD_TARGET; done++) {
		const char *text = tk_profile_text(profile, (uint32_t)(first + done));

		tk_buffer_add(body, text, strlen(text) + 1);
	}
	return done;
}

static size_t encode_rows(const struct tk_profile *profile, enum tk_table_id table, size_t first,
                          size_t count, struct tk_buffer *body)
{
	for (const struct tk_column *column = tk_schemas[table].columns; column->size; column++) {
		uint64_t previous = 0;

		for (size_t row = first; row < first + count; row++) {
			uint64_t value = tk_profile_cell(profile, table, row, column);
			uint64_t step = value - previous;

			tk_buffer_add_uleb(body, column->creeps ? step << 1 ^ -(step >> 63) : value);
			previous = value;
		}
	}
	return count;
}

bool tk_tkb_encode(const struct tk_profile *profile, struct tk_tkb_cursor *cursor,
                   struct tk_buffer *payload)
{
	tk_auto(tk_buffer_clear) struct tk_buffer body = { 0 };

	/* A table is finished before the next begins, so no row comes before one that it names. */
	for (enum tk_table_id table = TK_STRINGS; table < TK_TABLE_COUNT; table++) {
		size_t *done = &cursor->rows[table];

		for (size_t left; (left = tk_profile_count(profile, table) - 1 - *done);) {
			if (payload->len >= PAYLOAD_TARGET || payload->failed)
				return false;
			size_t count = TK_MIN(left, ROWS_PER_SECTION);
			body.len = 0;
			count = table == TK_STRINGS ? encode_strings(profile, *done + 1, count, &body)
			                            : encode_rows(profile, table, *done + 1, count, &body);
			tk_buffer_add_uleb(payload, table);
			tk_buffer_add_uleb(payload, count);
			tk_buffer_add_uleb(payload, body.len);
			tk_buffer_add(payload, body.data, body.len);
			payload->failed |= body.failed;
			*done += count;
		}
	}
	return true;
}

/* Returns the number of the codec that filled `stored`. */
static uint8_t compress_payload(const struct tk_buffer *payload, struct tk_buffer *stored)
{
	for (size_t id = 1; id < TK_COUNT(tk_tkb_codecs) && payload->len; id++) {
		const struct tk_codec *codec = tk_tkb_codecs[id];

		if (codec->compress && codec->compress(payload->data, payload->len, stored))
			return (uint8_t)id;
	}
	tk_buffer_add(stored, payload->data, payload->len);
	return 0;
}

void tk_tkb_add_chunk(struct tk_buffer *out, const struct tk_buffer *payload, bool last)
{
	tk_auto(tk_buffer_clear) struct tk_buffer stored = { 0 };
	uint8_t codec = compress_payload(payload, &stored);
	size_t start = out->len;

	out->failed |= payload->failed || stored.failed;
	tk_buffer_add_uint(out, stored.len, 4);
	tk_buffer_add_uint(out, payload->len, 4);
	tk_buffer_add_uint(out, codec, 2);
	tk_buffer_add_uint(out, last ? TK_TKB_LAST_CHUNK : 0, 2);
	tk_buffer_add_uint(out, tk_crc32(0, stored.data, stored.len), 4);
	if (out->failed)
		return;
	tk_buffer_add_uint(out, tk_crc32(0, out->data + start, out->len - start), 4);
	tk_buffer_add(out, stored.data, stored.len);
}

void tk_tkb_add_profile(struct tk_buffer *out, const struct tk_profile *profile)
{
	tk_auto(tk_buffer_clear) struct tk_buffer payload = { 0 };
	struct tk_tkb_cursor cursor = { 0 };

	tk_tkb_add_file_header(out);
	for (bool last = false; !last && !out->failed; payload.len = 0) {
		last = tk_tkb_encode(profile, &cursor, &payload);
		tk_tkb_add_chunk(out, &payload, last);
	}
}

static bool write_tkb(const struct tk_profile *profile, const struct tk_write_options *options,
                      FILE *out, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	tk_auto(tk_vec_clear) TK_VEC(struct tk_sample) samples = { 0 };
	struct tk_profile kept = *profile; /* it borrows the tables */

	if (options->view.hides_other_metrics) {
		for (size_t i = 0; i < profile->samples.len; i++) {
			if (!i || tk_view_keeps(&options->view, profile->samples.at[i].metric))
				bytes.failed |= !tk_vec_push(&samples, profile->samples.at[i]);
		}
		kept.samples.at = samples.at;
		kept.samples.len = samples.len;
		/* The events of memory go together. */
		if (!tk_metric_is_of_heap(profile, options->view.metric))
			kept.blocks.len = 1;
	}
	tk_tkb_add_profile(&bytes, &kept);
	if (bytes.failed)
		return tk_fail_memory(err);
	fwrite(bytes.data, 1, bytes.len, out);
	return true;
}

static bool recognises_tkb(struct tk_reader bytes)
{
	tk_tkb_skip_wrapper(&bytes);
	const uint8_t *magic = tk_read_bytes(&bytes, TK_TKB_MAGIC_SIZE);

	return magic && memcmp(magic, TK_TKB_MAGIC, TK_TKB_MAGIC_SIZE) == 0;
}

const struct tk_format tk_format_tkb = {
	.name = "tkb",
	.extension = ".tkb",
	.is_recording = true,
	.holds_several_metrics = true,
	.write = write_tkb,
	.recognises = recognises_tkb,
	.read = tk_tkb_read,
};

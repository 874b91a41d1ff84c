/* The gzip format (RFC 1952). Without libdeflate it is written uncompressed, which any reader
 * takes. */
#include "base/codec.h"
#include "base/hash.h"
#include "base/util.h"

#if TK_HAVE_LIBDEFLATE
#include <libdeflate.h>

#define QUICK_LEVEL 3
#define SHORTEST_MEMBER 18

static bool compress_gzip(const void *data, size_t len, struct tk_buffer *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(QUICK_LEVEL);
	size_t room = libdeflate_gzip_compress_bound(compressor, len);
	uint8_t *to = compressor ? tk_buffer_extend(out, room) : NULL;
	size_t used = to ? libdeflate_gzip_compress(compressor, data, len, to, room) : 0;

	libdeflate_free_compressor(compressor);
	out->len -= to ? room - used : 0;
	return used;
}

/* A file can have several members, and only the last one's size can be found beforehand. */
static bool decompress_gzip(const void *data, size_t len, size_t max_len, struct tk_buffer *out)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	struct tk_reader rest = tk_reader_of(data, len);
	size_t room = TK_MIN((size_t)tk_peek_u32(&rest, len - 4), 64 * len) + 1;
	bool ok = decompressor && len >= SHORTEST_MEMBER;

	while (ok && tk_reader_left(&rest)) {
		size_t taken = 0;
		size_t used = 0;

		room = TK_MIN(room, max_len);
		uint8_t *to = tk_buffer_extend(out, room);
		enum libdeflate_result result =
			to ? libdeflate_gzip_decompress_ex(decompressor, rest.data + rest.pos,
		                                       tk_reader_left(&rest), to, room, &taken, &used)
			   : LIBDEFLATE_BAD_DATA;

		if (result != LIBDEFLATE_SUCCESS)
			taken = used = 0;
		ok = result == LIBDEFLATE_SUCCESS ||
		     (result == LIBDEFLATE_INSUFFICIENT_SPACE && room < max_len);
		out->len -= to ? room - used : 0;
		max_len -= used;
		room *= result == LIBDEFLATE_SUCCESS ? 1 : 4;
		tk_reader_skip(&rest, taken);
	}
	libdeflate_free_decompressor(decompressor);
	return ok;
}

const struct tk_codec tk_codec_gzip = { "gzip", compress_gzip, decompress_gzip };
#else
static bool store(const void *data, size_t len, struct tk_buffer *out)
{
	size_t done = 0;

	tk_buffer_add(out, "\x1f\x8b\x08\0\0\0\0\0\0\xff", 10);
	do {
		size_t part = TK_MIN(len - done, UINT16_MAX);

		tk_buffer_add_uint(out, done + part == len, 1);
		tk_buffer_add_uint(out, part | ~part << 16, 4);
		if (part)
			tk_buffer_add(out, (const uint8_t *)data + done, part);
		done += part;
	} while (done < len);
	tk_buffer_add_uint(out, tk_crc32(0, data, len), 4);
	tk_buffer_add_uint(out, len, 4);
	return !out->failed;
}

const struct tk_codec tk_codec_gzip = { .name = "gzip", .compress = store };
#endif

/* The zlib and gzip formats (RFC 1950 and 1952). libdeflate is the faster, but needs all of its
 * input and output in memory, so streams go through zlib. Without libdeflate, gzip is written
 * uncompressed, which any reader takes. */
#include "base/codec.h"
#include "base/hash.h"
#include "base/util.h"

#if TK_HAVE_LIBDEFLATE
#include <libdeflate.h>

#define ZLIB_LEVEL 6
#define QUICK_GZIP_LEVEL 3

static bool compress_as(const void *data, size_t len, bool as_gzip, struct tk_buffer *out)
{
	struct libdeflate_compressor *compressor =
		libdeflate_alloc_compressor(as_gzip ? QUICK_GZIP_LEVEL : ZLIB_LEVEL);
	/* gzip has the longer wrapper. */
	size_t room = libdeflate_gzip_compress_bound(compressor, len);
	uint8_t *to = compressor ? tk_buffer_extend(out, room) : NULL;
	size_t used = 0;

	if (to && as_gzip)
		used = libdeflate_gzip_compress(compressor, data, len, to, room);
	else if (to)
		used = libdeflate_zlib_compress(compressor, data, len, to, room);
	libdeflate_free_compressor(compressor);
	out->len -= to ? room - used : 0;
	return used;
}

static bool compress_zlib(const void *data, size_t len, struct tk_buffer *out)
{
	return compress_as(data, len, false, out);
}

static bool decompress_zlib(const void *data, size_t len, size_t max_len, struct tk_buffer *out)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	uint8_t *to = decompressor ? tk_buffer_extend(out, max_len) : NULL;
	size_t used = 0;
	bool ok = to && libdeflate_zlib_decompress(decompressor, data, len, to, max_len, &used) ==
	                    LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decompressor);
	out->len -= to ? max_len - (ok ? used : 0) : 0;
	return ok;
}

static bool compress_gzip(const void *data, size_t len, struct tk_buffer *out)
{
	return compress_as(data, len, true, out);
}
#else
#define compress_zlib NULL
#define decompress_zlib NULL

static bool compress_gzip(const void *data, size_t len, struct tk_buffer *out)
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
#endif

#if TK_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16

static void *begin_as(int wrapper)
{
	tk_auto_free z_stream *z = calloc(1, sizeof(*z));

	return z && inflateInit2(z, MAX_WBITS + wrapper) == Z_OK ? tk_move(z) : NULL;
}

static void *begin_zlib(void)
{
	return begin_as(0);
}

static void *begin_gzip(void)
{
	return begin_as(GZIP_WRAPPER);
}

/* A file can have several members, and zeros after them. */
static bool step(void *state, struct tk_flow *flow)
{
	z_stream *z = state;

	while (flow->is_whole && tk_reader_left(&flow->in) && !flow->in.data[flow->in.pos])
		flow->in.pos++;
	if (flow->is_whole && !tk_reader_left(&flow->in))
		return true;
	z->next_in = flow->in.data + flow->in.pos;
	z->avail_in = (uInt)TK_MIN(tk_reader_left(&flow->in), UINT32_MAX);
	z->next_out = flow->out;
	z->avail_out = (uInt)TK_MIN(flow->room, UINT32_MAX);
	int result = inflate(z, Z_NO_FLUSH);
	flow->in.pos = (size_t)(z->next_in - flow->in.data);
	flow->room -= (size_t)(z->next_out - flow->out);
	flow->out = z->next_out;
	flow->is_whole = result == Z_STREAM_END;
	return flow->is_whole ? inflateReset(z) == Z_OK : result == Z_OK || result == Z_BUF_ERROR;
}

static void end(void *state)
{
	inflateEnd(state);
	free(state);
}

const struct tk_codec tk_codec_zlib = { "zlib",     compress_zlib, decompress_zlib,
	                                    begin_zlib, step,          end };
const struct tk_codec tk_codec_gzip = {
	"gzip", compress_gzip, NULL, begin_gzip, step, end, .most_expansion = 600,
};
#else
const struct tk_codec tk_codec_zlib = { "zlib", compress_zlib, decompress_zlib };
const struct tk_codec tk_codec_gzip = { "gzip", compress_gzip };
#endif

/* The gzip format (RFC 1952). Without libdeflate it is written uncompressed, which any reader
 * takes. */
#include "base/codec.h"
#include "base/hash.h"
#include "base/util.h"

#if TK_HAVE_LIBDEFLATE
static bool compress_gzip(const void *data, size_t len, struct tk_buffer *out)
{
	return tk_deflate(data, len, true, out);
}
#else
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

/* libdeflate needs all of its input and output in memory, so streams go through zlib. */
#if TK_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WRAPPER 16

static void *begin_gzip(void)
{
	tk_auto_free z_stream *z = calloc(1, sizeof(*z));

	return z && inflateInit2(z, MAX_WBITS + GZIP_WRAPPER) == Z_OK ? tk_move(z) : NULL;
}

/* A file can have several members, and zeros after them. */
static bool step_gzip(void *state, struct tk_flow *flow)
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

static void end_gzip(void *state)
{
	inflateEnd(state);
	free(state);
}

const struct tk_codec tk_codec_gzip = {
	"gzip", compress_gzip, NULL, begin_gzip, step_gzip, end_gzip, .most_expansion = 600,
};
#else
const struct tk_codec tk_codec_gzip = { .name = "gzip", .compress = compress_gzip };
#endif

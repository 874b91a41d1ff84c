#include "base/codec.h"

#if TK_HAVE_ZLIB
#include <zlib.h>

static bool compress_zlib(const void *data, size_t len, struct tk_buffer *out)
{
	uLongf room = compressBound(len);
	uLongf used = room;
	uint8_t *to = tk_buffer_extend(out, room);

	if (!to)
		return false;
	bool ok = compress(to, &used, data, len) == Z_OK;
	out->len -= room - (ok ? used : 0);
	return ok;
}

static bool decompress_zlib(const void *data, size_t len, size_t max_len, struct tk_buffer *out)
{
	uLongf used = max_len;
	uint8_t *to = tk_buffer_extend(out, max_len);

	if (!to)
		return false;
	bool ok = uncompress(to, &used, data, len) == Z_OK;
	out->len -= max_len - (ok ? used : 0);
	return ok;
}

const struct tk_codec tk_codec_zlib = { "zlib", compress_zlib, decompress_zlib };
#else
const struct tk_codec tk_codec_zlib = { .name = "zlib" };
#endif

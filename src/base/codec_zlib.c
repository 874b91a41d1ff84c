/* The zlib format, through libdeflate, which inflates debug sections in half of zlib's time. */
#include "base/codec.h"

#if TK_HAVE_LIBDEFLATE
#include <libdeflate.h>

#define ZLIB_LEVEL 6
#define QUICK_GZIP_LEVEL 3

bool tk_deflate(const void *data, size_t len, bool as_gzip, struct tk_buffer *out)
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
	return tk_deflate(data, len, false, out);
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

const struct tk_codec tk_codec_zlib = { "zlib", compress_zlib, decompress_zlib };
#else
const struct tk_codec tk_codec_zlib = { .name = "zlib" };
#endif

#include "base/codec.h"

#if TK_HAVE_LZMA
#include <lzma.h>

#include "base/util.h"

/* xz does not state the original size up front, so the output grows in steps. */
static bool decompress_xz(const void *data, size_t len, size_t max_len, struct tk_buffer *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, 256 * TK_MIB, 0);

	stream.next_in = data;
	stream.avail_in = len;
	while (status == LZMA_OK && stream.total_out <= max_len) {
		stream.avail_out = 256 * TK_KIB;
		stream.next_out = tk_buffer_extend(out, stream.avail_out);
		if (!stream.next_out)
			break;
		status = lzma_code(&stream, LZMA_FINISH);
		out->len -= stream.avail_out;
	}
	bool ok = status == LZMA_STREAM_END && stream.total_out <= max_len;
	lzma_end(&stream);
	return ok;
}

const struct tk_codec tk_codec_xz = { .name = "xz", .decompress = decompress_xz };
#else
const struct tk_codec tk_codec_xz = { .name = "xz" };
#endif

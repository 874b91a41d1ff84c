#include "base/codec.h"

#if TK_HAVE_ZSTD
#include <zstd.h>

#define LEVEL 3

/* Gives back the part of `room` bytes that zstd did not fill. */
static bool settle(struct tk_buffer *out, size_t room, size_t result)
{
	out->len -= room - (ZSTD_isError(result) ? 0 : result);
	return !ZSTD_isError(result);
}

static bool compress_zstd(const void *data, size_t len, struct tk_buffer *out)
{
	size_t room = ZSTD_compressBound(len);
	uint8_t *to = tk_buffer_extend(out, room);

	return to && settle(out, room, ZSTD_compress(to, room, data, len, LEVEL));
}

static bool decompress_zstd(const void *data, size_t len, size_t max_len, struct tk_buffer *out)
{
	uint8_t *to = tk_buffer_extend(out, max_len);

	return to && settle(out, max_len, ZSTD_decompress(to, max_len, data, len));
}

static void *begin_zstd(void)
{
	return ZSTD_createDStream();
}

static bool step_zstd(void *state, struct tk_flow *flow)
{
	ZSTD_inBuffer in = { flow->in.data, flow->in.len, flow->in.pos };
	ZSTD_outBuffer out = { flow->out, flow->room, 0 };
	size_t result = ZSTD_decompressStream(state, &out, &in);

	if (in.pos != flow->in.pos || out.pos)
		flow->is_whole = !result;
	flow->in.pos = in.pos;
	flow->out += out.pos;
	flow->room -= out.pos;
	return !ZSTD_isError(result);
}

static void end_zstd(void *state)
{
	ZSTD_freeDStream(state);
}

/* Most of a DWARF sample can be padding, which leaves nothing. */
const struct tk_codec tk_codec_zstd = {
	"zstd",    compress_zstd, decompress_zstd,         begin_zstd,
	step_zstd, end_zstd,      .most_expansion = 10000,
};
#else
const struct tk_codec tk_codec_zstd = { .name = "zstd" };
#endif

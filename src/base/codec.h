/* Compression, one table for each format. A library that the build lacks leaves its functions NULL.
 * Any thread. */
#pragma once

#include "base/buffer.h"

/* One step of decompressing a stream. Each end is moved past what the step took or gave. */
struct tk_flow {
	struct tk_reader in;
	uint8_t *out;
	size_t room;
	bool is_whole; /* the stream may end here */
};

struct tk_codec {
	const char *name;
	/* Adds the compressed bytes to out. NULL where takibi only reads the format. */
	bool (*compress)(const void *data, size_t len, struct tk_buffer *out);
	/* Adds the original bytes to out. False if the data is damaged or holds more than max_len. */
	bool (*decompress)(const void *data, size_t len, size_t max_len, struct tk_buffer *out);

	/* For streams of any length. `begin` gives NULL when memory runs out, and `step` is false if
	 * the data is damaged. */
	void *(*begin)(void);
	bool (*step)(void *state, struct tk_flow *flow);
	void (*end)(void *state);
	/* No real profile grows by more than this factor. */
	unsigned most_expansion;
};

/* What may come out of any stream, beside that factor. */
#define TK_FREE_EXPANSION (UINT64_C(64) << 20)

static inline bool tk_codec_is_bomb(const struct tk_codec *codec, uint64_t taken, uint64_t given)
{
	return given > TK_FREE_EXPANSION + taken * codec->most_expansion;
}

extern const struct tk_codec tk_codec_zstd;
extern const struct tk_codec tk_codec_zlib;
extern const struct tk_codec tk_codec_gzip;
extern const struct tk_codec tk_codec_xz;

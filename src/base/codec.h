/* Compression, one table per library. A library that the build lacks leaves its table's functions
 * NULL. Any thread. */
#pragma once

#include "base/buffer.h"

struct tk_codec {
	const char *name;
	/* Adds the compressed bytes to out. NULL where takibi only reads the format. */
	bool (*compress)(const void *data, size_t len, struct tk_buffer *out);
	/* Adds the original bytes to out. False if the data is damaged or holds more than max_len. */
	bool (*decompress)(const void *data, size_t len, size_t max_len, struct tk_buffer *out);
};

extern const struct tk_codec tk_codec_zstd;
extern const struct tk_codec tk_codec_zlib;
extern const struct tk_codec tk_codec_gzip;
extern const struct tk_codec tk_codec_xz;

#include "base/hash.h"

#include "base/reader.h"

uint64_t tk_hash_bytes(const void *bytes, size_t len)
{
	struct tk_reader r = tk_reader_of(bytes, len);
	uint64_t hash = len;

	while (tk_reader_left(&r) >= 8)
		hash = tk_hash_u64(hash ^ tk_read_u64(&r));
	if (tk_reader_left(&r))
		hash = tk_hash_u64(hash ^ tk_read_uint(&r, tk_reader_left(&r)));
	return hash;
}

uint32_t tk_crc32(uint32_t crc, const void *bytes, size_t len)
{
	const uint8_t *data = bytes;
	uint32_t table[256];

	/* Callers pass large blocks, so building the table each time costs nothing that shows. */
	for (uint32_t i = 0; i < 256; i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	crc = ~crc;
	for (size_t i = 0; i < len; i++)
		crc = crc >> 8 ^ table[(crc ^ data[i]) & 0xff];
	return ~crc;
}

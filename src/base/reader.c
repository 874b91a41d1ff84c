#include "base/reader.h"

static uint64_t read_leb(struct tk_reader *r, unsigned *bits)
{
	uint64_t value = 0;

	for (*bits = 0; *bits < 64 && r->pos < r->len;) {
		uint8_t byte = r->data[r->pos++];

		value |= (uint64_t)(byte & 0x7f) << *bits;
		*bits += 7;
		if (!(byte & 0x80))
			return value;
	}
	tk_reader_spoil(r);
	*bits = 64;
	return 0;
}

uint64_t tk_read_uleb(struct tk_reader *r)
{
	unsigned bits;

	return read_leb(r, &bits);
}

int64_t tk_read_sleb(struct tk_reader *r)
{
	unsigned bits;
	uint64_t value = read_leb(r, &bits);

	if (bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

const char *tk_read_string(struct tk_reader *r)
{
	size_t left = tk_reader_left(r);
	const uint8_t *end = left ? memchr(r->data + r->pos, 0, left) : NULL;

	if (!end) {
		tk_reader_spoil(r);
		return "";
	}
	const char *text = (const char *)r->data + r->pos;
	r->pos = (size_t)(end - r->data) + 1;
	return text;
}

const char *tk_peek_string(const struct tk_reader *r, uint64_t pos)
{
	struct tk_reader at = tk_reader_at(r, pos);

	return tk_read_string(&at);
}

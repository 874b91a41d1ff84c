/* A bounded cursor over untrusted little-endian bytes. An overrun yields zeros and latches `bad`,
 * so callers check once per record, before they act on a value. It owns nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct tk_reader {
	const uint8_t *data;
	size_t len;
	size_t pos;
	bool bad;
};

static inline struct tk_reader tk_reader_of(const void *data, size_t len)
{
	return (struct tk_reader){ .data = data, .len = len };
}

static inline size_t tk_reader_left(const struct tk_reader *r)
{
	return r->len - r->pos;
}

static inline void tk_reader_spoil(struct tk_reader *r)
{
	r->pos = r->len;
	r->bad = true;
}

/* A fresh cursor over the same bytes, at pos. */
static inline struct tk_reader tk_reader_at(const struct tk_reader *r, uint64_t pos)
{
	struct tk_reader moved = { .data = r->data, .len = r->len, .pos = pos };

	if (pos > r->len)
		tk_reader_spoil(&moved);
	return moved;
}

/* The next len bytes, or NULL. */
static inline const uint8_t *tk_read_bytes(struct tk_reader *r, uint64_t len)
{
	if (len > tk_reader_left(r)) {
		tk_reader_spoil(r);
		return NULL;
	}
	r->pos += len;
	return r->data ? r->data + r->pos - len : NULL;
}

static inline void tk_reader_skip(struct tk_reader *r, uint64_t len)
{
	(void)tk_read_bytes(r, len);
}

/* A cursor over the next len bytes, which r skips. */
static inline struct tk_reader tk_read_slice(struct tk_reader *r, uint64_t len)
{
	const uint8_t *data = tk_read_bytes(r, len);

	return (struct tk_reader){ .data = data, .len = data ? len : 0, .bad = r->bad };
}

/* An unsigned integer of at most 8 bytes. */
static inline uint64_t tk_read_uint(struct tk_reader *r, size_t size)
{
	const uint8_t *bytes = tk_read_bytes(r, size);
	uint64_t value = 0;

	_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");
	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

/* A signed integer of 1 to 8 bytes. */
static inline int64_t tk_read_int(struct tk_reader *r, size_t size)
{
	uint64_t sign = UINT64_C(1) << (size * 8 - 1) % 64;

	return (int64_t)((tk_read_uint(r, size) ^ sign) - sign);
}

static inline uint8_t tk_read_u8(struct tk_reader *r)
{
	return (uint8_t)tk_read_uint(r, 1);
}

static inline uint16_t tk_read_u16(struct tk_reader *r)
{
	return (uint16_t)tk_read_uint(r, 2);
}

static inline uint32_t tk_read_u32(struct tk_reader *r)
{
	return (uint32_t)tk_read_uint(r, 4);
}

static inline uint64_t tk_read_u64(struct tk_reader *r)
{
	return tk_read_uint(r, 8);
}

/* The u32 at pos, or 0 outside the bytes. */
static inline uint32_t tk_peek_u32(const struct tk_reader *r, uint64_t pos)
{
	struct tk_reader at = tk_reader_at(r, pos);

	return tk_read_u32(&at);
}

uint64_t tk_read_uleb(struct tk_reader *r);
int64_t tk_read_sleb(struct tk_reader *r);

/* A NUL-terminated string that points into the bytes, or "". */
const char *tk_read_string(struct tk_reader *r);

/* The string at pos, or "". */
const char *tk_peek_string(const struct tk_reader *r, uint64_t pos);

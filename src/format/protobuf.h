/* Protocol Buffers, as they are on the wire. Any thread. */
#pragma once

#include "base/buffer.h"

enum {
	TK_PROTOBUF_NUMBER = 0,
	TK_PROTOBUF_64_BITS = 1,
	TK_PROTOBUF_BYTES = 2,
	TK_PROTOBUF_32_BITS = 5,
};

void tk_protobuf_put(struct tk_buffer *to, unsigned field, uint64_t number);
void tk_protobuf_put_64_bits(struct tk_buffer *to, unsigned field, uint64_t number);
/* For a message, or a packed list. It empties `from`. */
void tk_protobuf_put_bytes(struct tk_buffer *to, unsigned field, struct tk_buffer *from);
/* Readers refuse a string that is not UTF-8, so it is made to be. */
void tk_protobuf_put_text(struct tk_buffer *to, unsigned field, const char *text);

struct tk_protobuf_field {
	uint64_t id;
	uint64_t number;
	struct tk_reader bytes;
	bool has_bytes;
};

/* False at the end, and where the bytes are bad. */
bool tk_protobuf_next(struct tk_reader *r, struct tk_protobuf_field *field);

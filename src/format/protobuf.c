#include "format/protobuf.h"

#include "base/text.h"
#include "base/util.h"

void tk_protobuf_put(struct tk_buffer *to, unsigned field, uint64_t number)
{
	tk_buffer_add_uleb(to, field << 3 | TK_PROTOBUF_NUMBER);
	tk_buffer_add_uleb(to, number);
}

void tk_protobuf_put_64_bits(struct tk_buffer *to, unsigned field, uint64_t number)
{
	tk_buffer_add_uleb(to, field << 3 | TK_PROTOBUF_64_BITS);
	tk_buffer_add_uint(to, number, sizeof(number));
}

void tk_protobuf_put_bytes(struct tk_buffer *to, unsigned field, struct tk_buffer *from)
{
	tk_buffer_add_uleb(to, field << 3 | TK_PROTOBUF_BYTES);
	tk_buffer_add_uleb(to, from->len);
	tk_buffer_add(to, from->data, from->len);
	to->failed |= from->failed;
	from->len = 0;
}

void tk_protobuf_put_text(struct tk_buffer *to, unsigned field, const char *text)
{
	tk_auto(tk_buffer_clear) struct tk_buffer plain = { 0 };

	tk_text_add_plain(&plain, text);
	tk_protobuf_put_bytes(to, field, &plain);
}

bool tk_protobuf_next(struct tk_reader *r, struct tk_protobuf_field *field)
{
	if (!tk_reader_left(r))
		return false;
	uint64_t tag = tk_read_uleb(r);
	*field = (struct tk_protobuf_field){ tag >> 3, .has_bytes = (tag & 7) == TK_PROTOBUF_BYTES };
	if (field->has_bytes)
		field->bytes = tk_read_slice(r, tk_read_uleb(r));
	else if ((tag & 7) == TK_PROTOBUF_NUMBER)
		field->number = tk_read_uleb(r);
	else if ((tag & 7) == TK_PROTOBUF_64_BITS || (tag & 7) == TK_PROTOBUF_32_BITS)
		field->number = tk_read_uint(r, (tag & 7) == TK_PROTOBUF_64_BITS ? 8 : 4);
	else
		tk_reader_spoil(r);
	return !r->bad;
}

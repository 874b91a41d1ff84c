/* In place of base/codec_deflate.c: gzip by Ruby's Zlib. Only the writers of files call it, and
 * they hold the GVL. The zlib format has no functions, since it is read without the GVL. */
#include "extension.h"

#include "base/codec.h"

static VALUE gzip(VALUE bytes)
{
	const struct tk_reader *r = tk_map_pointer(bytes);

	return rb_funcall(rb_path2class("Zlib"), rb_intern("gzip"), 1,
	                  rb_str_new((const char *)r->data, (long)r->len));
}

/* What was raised stays in $!, for the caller of the writer. */
static bool compress_gzip(const void *data, size_t len, struct tk_buffer *out)
{
	struct tk_reader bytes = tk_reader_of(data, len);
	int state = 0;
	VALUE packed = rb_protect(gzip, (VALUE)&bytes, &state);

	if (!state)
		tk_buffer_add(out, RSTRING_PTR(packed), (size_t)RSTRING_LEN(packed));
	RB_GC_GUARD(packed);
	return !state && !out->failed;
}

const struct tk_codec tk_codec_gzip = { .name = "gzip", .compress = compress_gzip };
const struct tk_codec tk_codec_zlib = { .name = "zlib" };

#include "format/gzip_parts.h"

#include "base/codec.h"
#include "base/util.h"

static bool write_part(struct tk_gzip_parts *parts)
{
	tk_auto(tk_buffer_clear) struct tk_buffer packed = { 0 };

	if (parts->plain.failed ||
	    !tk_codec_gzip.compress(parts->plain.data, parts->plain.len, &packed))
		return false;
	parts->write(parts->out, &packed, parts->count++);
	parts->plain.len = 0;
	return true;
}

static ssize_t take(void *cookie, const char *bytes, size_t len)
{
	struct tk_gzip_parts *parts = cookie;

	if (parts->plain.len >= parts->part_size && !write_part(parts))
		return 0;
	tk_buffer_add(&parts->plain, bytes, len);
	return parts->plain.failed ? 0 : (ssize_t)len;
}

static int finish(void *cookie)
{
	struct tk_gzip_parts *parts = cookie;
	bool ok = parts->is_abandoned || write_part(parts);

	tk_buffer_clear(&parts->plain);
	return ok ? 0 : EOF;
}

FILE *tk_gzip_parts_open(struct tk_gzip_parts *parts)
{
	return fopencookie(parts, "w", (cookie_io_functions_t){ .write = take, .close = finish });
}

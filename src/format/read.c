#include "format/read.h"

/* Of a format that is read whole, once it is unpacked. */
#define LARGEST_UNPACKED (4096 * TK_MIB)
#define READABLE "a takibi recording, perf.data, perf script text, folded stacks or pprof"

static enum tk_read_result read_whole(struct tk_profile *empty, struct tk_stream *stream,
                                      struct tk_error *err)
{
	struct tk_reader bytes =
		tk_stream_peek(stream, stream->source ? LARGEST_UNPACKED + 1 : SIZE_MAX);
	const struct tk_format *format = tk_format_of_bytes(bytes);

	if (!stream->has_ended)
		tk_error_set(err, 0, "it unpacks to more than 4 GiB, which is takibi's limit");
	else if (format && !tk_stream_was_refused(stream))
		return format->read(empty, bytes, err);
	else
		tk_fail_content(stream, TK_CONTENT_BINARY, READABLE, err);
	return TK_READ_FAILED;
}

enum tk_read_result tk_format_read_stream(struct tk_profile *empty, struct tk_stream *stream,
                                          enum tk_content content, struct tk_read_options *options,
                                          struct tk_error *err)
{
	const struct tk_format *format = content == TK_CONTENT_FOLDED   ? &tk_format_folded
	                                 : content == TK_CONTENT_SCRIPT ? &tk_format_script
	                                                                : NULL;

	if (content == TK_CONTENT_BINARY)
		return tk_read_result_after(stream, read_whole(empty, stream, err), err);
	bool ok = format ? format->read_text(empty, stream, options, err)
	                 : tk_fail_content(stream, content, READABLE, err);
	return tk_read_result_after(stream, ok ? TK_READ_WHOLE : TK_READ_FAILED, err);
}

enum tk_read_result tk_format_read(struct tk_profile *empty, struct tk_reader bytes,
                                   struct tk_error *err)
{
	tk_auto(tk_stream_clear) struct tk_stream stream;
	struct tk_read_options options = { 0 };

	tk_stream_of_bytes(&stream, bytes);
	enum tk_read_result result =
		tk_format_read_stream(empty, &stream, tk_sniff(&stream), &options, err);
	tk_buffer_clear(&options.notes);
	return result;
}

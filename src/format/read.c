#include "format/read.h"

#include "format/text_read.h"

#define READABLE "a takibi recording, or a profile in a format that takibi reads"

static enum tk_read_result read_whole(struct tk_profile *empty, struct tk_stream *stream,
                                      struct tk_error *err)
{
	struct tk_reader bytes =
		tk_stream_peek(stream, stream->source ? TK_LARGEST_WHOLE + 1 : SIZE_MAX);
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
	static __typeof__(tk_folded_read) *const readers[TK_CONTENT_COUNT] = {
		[TK_CONTENT_SCRIPT] = tk_script_read,
		[TK_CONTENT_FOLDED] = tk_folded_read,
		[TK_CONTENT_COUNTED] = tk_counted_stacks_read,
		[TK_CONTENT_JSON] = tk_json_profile_read,
	};

	if (content == TK_CONTENT_BINARY)
		return tk_read_result_after(stream, read_whole(empty, stream, err), err);
	bool ok = readers[content] ? readers[content](empty, stream, options, err)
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

#include "base/stream.h"

#include <iconv.h>

#include "base/text.h"

/* Small enough to stay in a core's own cache between the read and the parsing. */
#define BLOCK_SIZE (256 * TK_KIB)
#define SNIFFED_SIZE (64 * TK_KIB)
/* In UTF-8 and in UTF-16. No pull has less room, so that a decoder can give whole characters. */
#define LONGEST_CHARACTER 4

/* glibc has UTF-16 in a module, which a static program cannot count on finding or loading. UCS-2 is
 * built in, and is the same up to U+FFFF. */
#if TK_STATIC
#define UTF16 "UCS-2"
#define BAD_UTF16 \
	"is damaged, or goes beyond U+FFFF, which the static build cannot read\nSave the file as " \
	"UTF-8."
#else
#define UTF16 "UTF-16"
#define BAD_UTF16 "is damaged"
#endif

static size_t pull_fd(struct tk_stream *stream, uint8_t *to, size_t room)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(stream->fd, to, room));

	if (got < 0)
		tk_error_set(&stream->err, errno, "cannot read it");
	return (size_t)TK_MAX(got, 0);
}

static size_t pull_bytes(struct tk_stream *stream, uint8_t *to, size_t room)
{
	size_t len = TK_MIN(room, tk_reader_left(&stream->flow.in));

	if (len)
		memcpy(to, tk_read_bytes(&stream->flow.in, len), len);
	return len;
}

void tk_stream_of_fd(struct tk_stream *stream, int fd)
{
	*stream = (struct tk_stream){ .pull = pull_fd, .fd = fd };
}

void tk_stream_of_bytes(struct tk_stream *stream, struct tk_reader bytes)
{
	*stream = (struct tk_stream){ .pull = pull_bytes, .fd = -1, .flow.in = bytes };
}

static void release(struct tk_stream *stream)
{
	if (stream->state)
		stream->codec->end(tk_move(stream->state));
	if (stream->decoder)
		iconv_close(tk_move(stream->decoder));
	tk_buffer_clear(&stream->window);
}

void tk_stream_clear(struct tk_stream *stream)
{
	release(stream);
	for (struct tk_stream *source; (source = stream->source); free(source)) {
		stream->source = source->source;
		release(source);
	}
}

static size_t pull(struct tk_stream *stream, uint8_t *to, size_t room)
{
	size_t got = stream->has_ended ? 0 : stream->pull(stream, to, room);

	stream->has_ended = !got || *stream->err.message;
	stream->given += got;
	if (stream->on_progress)
		stream->on_progress(stream->context, stream->given);
	return got;
}

static bool run_out_of_memory(struct tk_stream *stream)
{
	stream->has_ended = stream->is_refused = true;
	return tk_fail_memory(&stream->err);
}

struct tk_reader tk_stream_peek(struct tk_stream *stream, size_t len)
{
	struct tk_buffer *window = &stream->window;

	while (window->len - stream->pos < len && !stream->has_ended) {
		if (stream->pos)
			memmove(window->data, window->data + stream->pos, window->len -= stream->pos);
		stream->pos = 0;
		uint8_t *to = tk_buffer_extend(window, BLOCK_SIZE);
		if (to)
			window->len -= BLOCK_SIZE - pull(stream, to, BLOCK_SIZE);
		else
			run_out_of_memory(stream);
	}
	return tk_reader_of(window->data ? window->data + stream->pos : (const uint8_t *)"",
	                    window->len - stream->pos);
}

static size_t read_window(struct tk_stream *stream, uint8_t *to, size_t len)
{
	len = TK_MIN(len, stream->window.len - stream->pos);
	if (len)
		memcpy(to, stream->window.data + stream->pos, len);
	stream->pos += len;
	return len;
}

static size_t read_some(struct tk_stream *stream, uint8_t *to, size_t len)
{
	size_t done = read_window(stream, to, len);

	while (len - done >= LONGEST_CHARACTER && !stream->has_ended)
		done += pull(stream, to + done, len - done);
	tk_stream_peek(stream, len - done);
	return done + read_window(stream, to + done, len - done);
}

uint64_t tk_stream_skip(struct tk_stream *stream, uint64_t len)
{
	uint64_t done = 0;

	for (size_t ready; done < len && (ready = tk_stream_peek(stream, 1).len); done += ready) {
		ready = TK_MIN(ready, len - done);
		stream->pos += ready;
	}
	return done;
}

/* Makes what the stream was its source. */
static bool wrap(struct tk_stream *stream, size_t (*filter)(struct tk_stream *, uint8_t *, size_t))
{
	struct tk_stream *source = malloc(sizeof(*source));

	if (!source)
		return run_out_of_memory(stream);
	*source = *stream;
	*stream = (struct tk_stream){ .pull = filter, .source = source, .fd = -1 };
	return true;
}

static size_t pull_unpacked(struct tk_stream *stream, uint8_t *to, size_t room)
{
	const struct tk_codec *codec = stream->codec;
	struct tk_flow *flow = &stream->flow;

	flow->out = to;
	flow->room = room;
	while (flow->room == room && !*stream->err.message) {
		flow->in = tk_stream_peek(stream->source, 1);
		if (!codec->step(stream->state, flow))
			tk_error_set(&stream->err, 0, "its %s data is damaged", codec->name);
		stream->taken += tk_stream_skip(stream->source, flow->in.pos);
		if (flow->in.len || flow->room < room)
			continue;
		if (!flow->is_whole)
			tk_error_set(&stream->err, 0, "its %s data is cut short", codec->name);
		break;
	}
	if (tk_codec_is_bomb(codec, stream->taken, stream->given)) {
		stream->is_refused = true;
		tk_error_set(&stream->err, 0,
		             "it unpacks to more than %s times its size, which is takibi's limit for %s\n"
		             "If it is a real profile, unpack it first.",
		             tk_grouped(codec->most_expansion).text, codec->name);
	}
	return room - flow->room;
}

static bool starts_with(struct tk_reader head, const char *magic)
{
	return head.len >= strlen(magic) && memcmp(head.data, magic, strlen(magic)) == 0;
}

void tk_stream_unpack(struct tk_stream *stream)
{
	struct tk_reader head = tk_stream_peek(stream, 4);
	const struct tk_codec *codec = starts_with(head, "\x1f\x8b")           ? &tk_codec_gzip
	                               : starts_with(head, "\x28\xb5\x2f\xfd") ? &tk_codec_zstd
	                                                                       : NULL;

	if (!codec || !wrap(stream, pull_unpacked))
		return;
	stream->codec = codec;
	if (!codec->begin) {
		stream->has_ended = true;
		tk_error_set(&stream->err, 0, "this build cannot read %s\nPipe it in through %s -dc.",
		             codec->name, codec->name);
	} else if (!(stream->state = codec->begin())) {
		run_out_of_memory(stream);
	}
}

static size_t pull_decoded(struct tk_stream *stream, uint8_t *to, size_t room)
{
	struct tk_reader in = tk_stream_peek(stream->source, LONGEST_CHARACTER);
	size_t unread = in.len;
	size_t left = room;

	iconv(stream->decoder, &(char *){ (char *)in.data }, &unread, &(char *){ (char *)to }, &left);
	if (in.len && unread == in.len)
		tk_error_set(&stream->err, 0, "its UTF-16 text %s",
		             errno == EINVAL ? "is cut short" : BAD_UTF16);
	tk_stream_skip(stream->source, in.len - unread);
	return room - left;
}

static size_t pull_with_newlines(struct tk_stream *stream, uint8_t *to, size_t room)
{
	size_t len = read_some(stream->source, to, room);

	for (size_t i = 0; i < len; i++)
		to[i] = to[i] == '\r' ? '\n' : to[i];
	return len;
}

void tk_stream_decode(struct tk_stream *stream)
{
	struct tk_reader head = tk_stream_peek(stream, 2);
	const char *encoding = starts_with(head, "\xff\xfe")   ? UTF16 "LE"
	                       : starts_with(head, "\xfe\xff") ? UTF16 "BE"
	                                                       : NULL;

	if (encoding && wrap(stream, pull_decoded)) {
		iconv_t decoder = iconv_open("UTF-8", encoding);

		stream->has_ended = (intptr_t)decoder == -1;
		if (stream->has_ended)
			tk_error_set(&stream->err, 0,
			             "this system's C library cannot decode UTF-16\nSave the file as UTF-8.");
		else
			stream->decoder = decoder;
	}
	if (starts_with(tk_stream_peek(stream, 3), "\xef\xbb\xbf"))
		tk_stream_skip(stream, 3);
	head = tk_stream_peek(stream, SNIFFED_SIZE);
	if (!memchr(head.data, '\n', head.len) && memchr(head.data, '\r', head.len))
		wrap(stream, pull_with_newlines);
}

/* Gives back the end of what was just read. */
static void unread(struct tk_stream *stream, const uint8_t *bytes, size_t len)
{
	struct tk_buffer *window = &stream->window;
	size_t waiting = window->len - stream->pos;

	if (len > stream->pos) {
		if (!tk_buffer_extend(window, len - stream->pos)) {
			run_out_of_memory(stream);
			return;
		}
		memmove(window->data + len, window->data + stream->pos, waiting);
		stream->pos = len;
	}
	if (len)
		memcpy(window->data + (stream->pos -= len), bytes, len);
}

bool tk_fail_too_long(struct tk_error *err)
{
	return tk_fail(err, 0, "a line or a sample is longer than %zu MiB, which is takibi's limit",
	               TK_LONGEST_TEXT / TK_MIB);
}

static size_t whole_lines(const struct tk_buffer *block)
{
	const uint8_t *newline = memrchr(block->data, '\n', block->len);

	return newline ? (size_t)(newline + 1 - block->data) : 0;
}

bool tk_stream_take_lines(struct tk_stream *stream, struct tk_buffer *block, tk_text_cutter *cut,
                          const void *context)
{
	size_t len = block->len = 0;

	for (size_t more = BLOCK_SIZE; !len && !stream->is_refused; more = block->len) {
		if (block->len >= TK_LONGEST_TEXT) {
			stream->has_ended = stream->is_refused = true;
			return tk_fail_too_long(&stream->err);
		}
		uint8_t *to = tk_buffer_extend(block, more);
		if (!to)
			return run_out_of_memory(stream);
		size_t got = read_some(stream, to, more);
		block->len -= more - got;
		for (uint8_t *nul = to; (nul = memchr(nul, 0, (size_t)(to + got - nul)));)
			*nul++ = '\x7f';
		len = whole_lines(block);
		if (got < more && !tk_stream_failed(stream, NULL)) {
			if (len < block->len)
				tk_buffer_add(block, "\n", 1);
			return block->len;
		}
		len = cut && len ? cut(context, (const char *)block->data, len) : len;
		/* Whatever the failure cut into is left out. */
		if (got < more)
			return (block->len = len);
	}
	unread(stream, block->data + len, block->len - len);
	return (block->len = len);
}

bool tk_stream_failed(const struct tk_stream *stream, struct tk_error *err)
{
	const struct tk_error *first = NULL;

	for (; stream; stream = stream->source)
		first = *stream->err.message ? &stream->err : first;
	if (first && err)
		*err = *first;
	return first;
}

bool tk_stream_was_refused(const struct tk_stream *stream)
{
	while (stream && !stream->is_refused)
		stream = stream->source;
	return stream;
}

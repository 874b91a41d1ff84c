/* An input that is read once from front to back, in bounded memory: a file, a pipe or bytes,
 * unpacked and decoded on the way. A failure ends the stream early and is kept, so callers check
 * once, at the end. One thread at a time. */
#pragma once

#include "base/codec.h"
#include "base/util.h"

/* Of a line, or of the lines that have to be read together. */
#define TK_LONGEST_TEXT (64 * TK_MIB)

/* Sets the error, and yields false. */
bool tk_fail_too_long(struct tk_error *err);

struct tk_stream {
	size_t (*pull)(struct tk_stream *stream, uint8_t *to, size_t room);
	struct tk_stream *source; /* owned; NULL for the one that reads fd or bytes */
	int fd;                   /* borrowed; -1 unless these are its very bytes */
	struct tk_flow flow;
	const struct tk_codec *codec;
	void *state;
	void *decoder; /* an iconv_t, or NULL */

	struct tk_buffer window; /* pulled, and from `pos` on not yet consumed */
	size_t pos;
	uint64_t taken; /* from the source */
	uint64_t given; /* by `pull` */
	bool has_ended;
	bool is_refused; /* it passed a limit, so what came before is of no use either */
	struct tk_error err;

	/* May be NULL. It is told how many of the file's bytes have been read. */
	void (*on_progress)(void *context, uint64_t bytes);
	void *context;
};

/* Both borrow their input. */
void tk_stream_of_fd(struct tk_stream *stream, int fd);
void tk_stream_of_bytes(struct tk_stream *stream, struct tk_reader bytes);
void tk_stream_clear(struct tk_stream *stream);

/* From here on it gives the content of gzip or zstd data, if that is what comes. */
void tk_stream_unpack(struct tk_stream *stream);
/* From here on it gives UTF-8 without a byte order mark, and with LF or CRLF, if text comes.
 * UTF-16 is known by its mark alone. */
void tk_stream_decode(struct tk_stream *stream);

/* The next bytes, not consumed: at least len, unless it ends first. Valid until the next peek. */
struct tk_reader tk_stream_peek(struct tk_stream *stream, size_t len);
/* Returns how many bytes there were. */
uint64_t tk_stream_skip(struct tk_stream *stream, uint64_t len);

/* Given whole lines, says how many of their bytes can be handled without what follows. */
typedef size_t tk_text_cutter(const void *context, const char *text, size_t len);

/* Replaces the block with some whole lines, the last one with its newline too, and none with a NUL.
 * `cut` may be NULL. False at the end. */
bool tk_stream_take_lines(struct tk_stream *stream, struct tk_buffer *block, tk_text_cutter *cut,
                          const void *context);

/* Whether it has ended early, and why. */
bool tk_stream_failed(const struct tk_stream *stream, struct tk_error *err);
bool tk_stream_was_refused(const struct tk_stream *stream);
